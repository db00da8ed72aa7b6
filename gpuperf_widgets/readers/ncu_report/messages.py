"""The protobuf fields of a Nsight Compute report that we read, and no others.

The classes are built at run time, so that any protobuf release can load them. Text is declared
as bytes: names in real reports are not always UTF-8.
"""

from functools import cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from gpuperf_widgets.schema import Floats

# Message: its fields as "number name type", with `*` for repeated.
_MESSAGES = {
    "FileHeader": "1 version uint32",
    "Block": (
        "1 sources uint32, 2 kernels uint32, 3 session Process, 4 strings Strings, 5 size uint32,"
        "6 process Process, 7 ranges uint32, 8 command_lists uint32, 9 graphs uint32,"
        "10 topologies uint32"
    ),
    "Strings": "1 items *bytes",
    "Process": "1 id uint32",
    # Metrics stay undecoded here: `ncu_scalars` reads thousands of them at a time.
    "Kernel": (
        "1 thread uint32, 5 mangled bytes, 6 function bytes, 7 demangled bytes, 10 grid Dims,"
        "11 block Dims, 13 metrics *bytes, 15 source bytes, 21 nvtx bytes, 23 stream uint32,"
        "25 clocks Clocks, 31 renamed bytes"
    ),
    "Range": "1 thread uint32, 4 metrics *bytes, 10 nvtx bytes, 12 clocks Clocks",
    "Stream": (
        "1 thread uint32, 4 metrics *bytes, 10 nvtx bytes, 12 stream uint32, 13 clocks Clocks"
    ),
    "CommandList": (
        "1 thread uint32, 4 metrics *bytes, 10 nvtx bytes, 12 stream uint32, 13 clocks Clocks,"
        "18 name bytes, 20 launches *Sizes"
    ),
    # The same four results, for `code`.
    "KernelCode": "13 metrics *bytes, 15 source Reference",
    "RangeCode": "4 metrics *bytes, 15 references *uint64",
    "StreamCode": "4 metrics *bytes, 17 references *uint64",
    "CommandListCode": "4 metrics *bytes, 17 references *uint64",
    "Reference": "1 reference uint64",
    "Source": "4 cubin bytes, 8 files Files, 9 loads Loads",
    "Files": "1 items *File",
    "File": "1 name bytes, 2 content bytes",
    "Loads": "1 functions *Load",
    "Load": "2 address uint64, 3 symbol uint64",
    "Sizes": "1 grid Dims, 2 block Dims",
    "Dims": "1 x uint64, 2 y uint64, 3 z uint64",
    "Clocks": "2 locked bool",
    "Metric": "1 name uint32, 2 value Value",
    "Value": "1 text bytes, 2 single float, 3 double double, 4 u32 uint32, 5 u64 uint64",
    # Declaring the repeated instance as one message makes the parser concatenate its fields.
    "Series": "1 name uint32, 3 instances Instances",
    "Instances": "1 keys Values, 2 values Values",
    "Values": "1 text *bytes, 2 single *float, 3 double *double, 4 u32 *uint32, 5 u64 *uint64",
    "Nvtx": "1 domains *Domain, 2 threads *Thread, 3 started *Started, 5 process_wide uint32",
    "Domain": "1 id uint64, 3 strings *Registered",
    "Registered": "1 id uint64, 2 text bytes",
    "Thread": "1 id uint32, 2 stacks *Stack",
    "Stack": "1 domain uint64, 3 ranges *Pushed",
    "Pushed": "1 name bytes, 2 attributes Attributes, 3 call uint64",
    "Started": "1 domain uint64, 3 ranges *Open",
    "Open": "1 id uint64, 2 name bytes, 3 attributes Attributes, 4 call uint64",
    "Attributes": "5 label Label",
    "Label": "2 text bytes, 3 handle uint64",
}


@cache
def messages() -> dict[str, Any]:
    """Return the message classes by name."""
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="gpuperf.proto", package="gpuperf")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in map(str.split, fields.split(",")):
            field = message.field.add(name=field_name, number=int(number))
            field.label = field_type.LABEL_REPEATED if "*" in kind else field_type.LABEL_OPTIONAL
            kind = kind.lstrip("*")
            if kind in _MESSAGES:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".gpuperf.{kind}"
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"gpuperf.{name}"))
        for name in _MESSAGES
    }


def decode(name: str, data: bytes) -> Any:
    """Parse one message."""
    return messages()[name].FromString(data)


def numbers(values: Any) -> Floats:
    """Return the numbers in a `Values` message, of whichever type they are."""
    kinds = (values.double, values.u64, values.u32, values.single)
    return np.concatenate(
        [np.array(kind[:], np.float64) for kind in kinds if kind] or [np.empty(0)]
    )


def text(data: bytes) -> str:
    """Decode a name. Bytes that are not UTF-8 stay visible, as escapes."""
    return data.decode("utf-8", "backslashreplace")
