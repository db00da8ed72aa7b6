import pytest

from gpuperf_widgets.cli import markdown
from tests.support.markdown import AWKWARD_NAMES, kinds, texts


@pytest.mark.parametrize("write", [markdown.text, markdown.code])
@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_text_stays_text(write, name):
    assert kinds(write(name)) <= {"paragraph", "text", "codespan"}
    assert texts(write(name), "paragraph") == [name]
    assert not set("@#") & set("".join(texts(write(name), "text")))


def test_a_name_cannot_end_its_line_or_move_the_cursor():
    assert markdown.code("a\n\n# b\x1b") == "`a # b\\x1b`"


def test_punctuation_stays_outside_the_code():
    assert markdown.text("It (a_b), f_g(x). <0.01 %") == "It (`a_b`), `f_g(x)`. <0.01 %"
