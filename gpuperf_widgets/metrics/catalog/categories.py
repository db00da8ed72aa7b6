"""The kinds of work that kernels do, and the names by which libraries and PyTorch give them away.

In each table the first match decides. A name that matches nothing is `other`.
"""

import re


class Category:
    """The values of the `category` coordinate."""

    MATMUL = "matmul"
    CONVOLUTION = "convolution"
    ATTENTION = "attention"
    NORMALIZATION = "normalization"
    SOFTMAX = "softmax"
    REDUCTION = "reduction"
    ELEMENTWISE = "elementwise"
    LAYOUT = "layout"
    INDEXING = "indexing"
    OPTIMIZER = "optimizer"
    COMMUNICATION = "communication"
    OTHER = "other"


#: What each category holds.
CONTENTS = {
    Category.MATMUL: "Matrix products",
    Category.CONVOLUTION: "Convolutions and their gradients",
    Category.ATTENTION: "Fused attention, such as FlashAttention",
    Category.NORMALIZATION: "Batch, layer, group, instance and RMS normalization",
    Category.SOFTMAX: "Softmax and its logarithm",
    Category.REDUCTION: "Sums, means, norms, maxima and pooling",
    Category.ELEMENTWISE: "Arithmetic, activations, fills, dropout, copies and casts",
    Category.LAYOUT: "A library's own padding and conversions, such as NCHW to NHWC",
    Category.INDEXING: "Gathers, scatters, embeddings and concatenation",
    Category.OPTIMIZER: "Fused optimizers, and `_foreach_` operators inside `Optimizer.step`",
    Category.COMMUNICATION: "NCCL and its relatives",
    Category.OTHER: "Everything else, including most kernels that you wrote yourself",
}
#: The elementwise kernels that torch.compile writes.
COMPILED = "^triton_poi_"
Rules = tuple[tuple[str, re.Pattern[str]], ...]


def _rules(*rules: tuple[str, str]) -> Rules:
    return tuple((category, re.compile(pattern)) for category, pattern in rules)


#: The labels of cuDNN's conversions between NCHW and NHWC.
CHANNEL_ORDER = re.compile(r"^(?:nchwToNhwc|nhwcToNchw)")
#: The labels of PyTorch's kernels that only copy a tensor, or change its data type.
COPIES = re.compile(r"elementwise_kernel<(?:direct|b?float16)_copy>")

#: Searched for in a kernel's label. These hold whichever operator launched it.
BY_LABEL_ALONE = _rules(
    (Category.COMMUNICATION, r"^(?:nccl|rccl|msccl|nvshmem)|^cross_device_reduce_"),
    (Category.COMMUNICATION, r"^(?:one_shot|two_shot|multimem)_\w*(?:all_reduce|all_gather)"),
    (Category.LAYOUT, CHANNEL_ORDER.pattern),
    (Category.LAYOUT, r"^(?:n[ch]\w\wAddPaddingKernel|tensorTransformGeneric)"),
    (Category.LAYOUT, r"^(?:transpose_readWrite_alignment_kernel|batched_transpose_\d)"),
)

#: Matched against the whole of an `aten` operator's name, without `aten::`, the underscores at its
#: ends and any `_forward` or `_backward`.
BY_OPERATOR = _rules(
    (Category.ATTENTION, r"\w*attention\w*"),
    (Category.CONVOLUTION, r"\w*convolution\w*|(?:\w+_)?conv(?:[123]d|_\w+)"),
    (Category.MATMUL, r"(?:add|scaled_|int_|grouped_|scaled_grouped_)?mm|(?:add|badd)?bmm"),
    (Category.MATMUL, "matmul|linear|addmm_activation|(?:add)?mv"),
    (Category.NORMALIZATION, r"\w*(?:batch|layer|group|instance|rms)_norm\w*"),
    (Category.SOFTMAX, "(?:log_|safe_|masked_)?softmax"),
    (Category.OPTIMIZER, "fused_(?:adamw?|sgd|adagrad)"),
    (Category.REDUCTION, r"(?:nan)?sum|mean|prod|a(?:rg)?(?:max|min)|aminmax|all|any|v?dot"),
    (Category.REDUCTION, r"(?:var|std)(?:_mean)?|(?:linalg_vector_|foreach_)?norm|foreach_max"),
    (Category.REDUCTION, r"(?:adaptive_)?(?:max|avg)_pool[123]d(?:_with_indices)?"),
    (Category.INDEXING, r"(?:index|embedding|scatter)(?:_\w+)?|gather|take|masked_select"),
    (Category.INDEXING, "cat|stack|flip|roll"),
    (Category.ELEMENTWISE, "add|r?sub|mul|div|neg|abs|pow|r?sqrt|reciprocal|addc(?:mul|div)|lerp"),
    (Category.ELEMENTWISE, r"exp|log|log2|log1p|sin|cos|tanh|erf|sigmoid|clamp\w*|threshold"),
    (Category.ELEMENTWISE, "(?:leaky_)?relu|gelu|silu|elu|mish|softplus|hard(?:tanh|swish)"),
    (Category.ELEMENTWISE, r"eq|ne|[lg][te]|where|(?:logical|bitwise)_\w+|(?:masked_)?fill|zero"),
    (Category.ELEMENTWISE, r"copy|(?:native_|fused_)?dropout|foreach_\w+"),
)

_ATTENTION = r"(?i:attention(?!_?mask)|flash_?attn|fmha|(?:^|_)sdpa_)|^flash_[fb]wd_|^_?attn_[fb]wd"
_NORMALIZATION = r"(?i:(?:batch|layer|group|instance|rms)_?norm)"
#: Words by which a kernel says that it only prepares for the work that its name also mentions.
_PREPARING = (
    "pack|repack|prepack|unpack|prepare|setup|init|symbolic|gating|reorder|shuffle|metadata|starts"
)
#: One of those as a whole word of the function's name, in snake case or camel case.
_ONLY_PREPARES = rf"^[^<]*?(?:(?<![A-Za-z])(?:{_PREPARING})|{_PREPARING.title()})(?![a-z])"

#: Searched for in the label of a kernel whose operator is not known, or not in the table above.
BY_LABEL = _rules(
    # TorchInductor lists the operators that a kernel came from, even those it only prepares for.
    (Category.ELEMENTWISE, COMPILED),
    (Category.SOFTMAX, r"^triton_(?:red|per)_\w*softmax"),
    (Category.NORMALIZATION, rf"^triton_(?:red|per)_\w*{_NORMALIZATION}"),
    (Category.REDUCTION, "^triton_(?:red|per)_"),
    (Category.OPTIMIZER, r"^multi_tensor_apply_kernel<.*(?:Adam|Adagrad|Sgd|SGD|LAMB)"),
    (Category.REDUCTION, r"^multi_tensor_apply_kernel<.*(?:L[p2]Norm|LpMax)"),
    (Category.OTHER, _ONLY_PREPARES),
    (Category.ATTENTION, _ATTENTION),
    (Category.NORMALIZATION, rf"{_NORMALIZATION}|^bn_[fb]w_|^(?:RowwiseMoments|GammaBetaBack)"),
    (Category.SOFTMAX, "(?i:softmax)"),
    (Category.CONVOLUTION, r"(?:xmma|cutlass)\w*(?:fprop|[dw]grad)|^[dw]grad\w*_(?:alg|engine)"),
    (Category.CONVOLUTION, r"^ImplicitGemmConv|^ConvUniversal|_convolve_|_[shi]\d*cudnn_|winograd"),
    (Category.CONVOLUTION, r"^fft[123]d_[rc]2[rc]_\d|^reduce_wgrad_|^computeB?OffsetsKernel"),
    (Category.CONVOLUTION, r"^conv_depthwise|^conv[23]d_(?:grouped|c1_k1)|^triton_tem_\w*convol"),
    (Category.MATMUL, r"(?i:gem[mv](?!a))|^nvjet_|^Cijk_|^splitKreduce_kernel|^cublasLt_epilogue"),
    (Category.MATMUL, r"^triton_(?:tem_\w*_(?:add|b)?mm|b?mm)(?:_|$)"),
    (Category.INDEXING, r"^(?:index|_scatter_gather)_elementwise_kernel|^CatArrayBatchedCopy"),
    (Category.INDEXING, r"^index(?:Select|Func)|^indexing_backward|^vectorized_gather_kernel"),
    (Category.INDEXING, r"^(?:split_)?embedding_|^EmbeddingBag_"),
    (Category.INDEXING, r"^permute_(?:pooled_embs|[12]D_|indices_)"),
    (Category.INDEXING, "^(?:linearize_index|bounds_check_indices)_kernel"),
    (Category.REDUCTION, r"^reduce_kernel<|^Device(?:Segmented)?Reduce|^ReduceAgent"),
    (Category.REDUCTION, r"^(?:max|avg|adaptive_average|adaptive_max)_pool|^pooling_[fb]w_"),
    (Category.ELEMENTWISE, r"^(?:(?:vectorized|unrolled|distribution)_)?elementwise_"),
    (Category.ELEMENTWISE, r"^multi_tensor_apply_kernel|^fused_dropout_kernel|^scalePackedTensor"),
)

#: PyTorch's operators on lists of tensors are an optimizer's work inside the range that it marks.
FOREACH, OPTIMIZER_STEP = "aten::_foreach_", "Optimizer.step#"
