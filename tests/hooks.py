"""Independent truth for patches: plain hooks on one uncached row, from the fields of an exported trial alone."""

import families
import torch

PROJECTIONS = ("o_proj", "out_proj", "attn.c_proj", "dense")
MLPS = ("mlp", "feed_forward", "block_sparse_moe")


def named(block, endings):
    return next(module for name, module in block.named_modules() if name.endswith(endings))


def forward(model, ids, injections, patches, vectors, reply=(), blocks_only=False):
    """Log-probabilities [tokens, vocabulary], and by (kind, layer) what each part gave, [tokens, size]."""
    blocks, heads = families.blocks_of(model), getattr(model.config.get_text_config(), "num_attention_heads", 1)
    others = [
        forward(model, to["prompt_ids"] or ids, to["injections"], [], vectors, reply, blocks_only)[1]
        if (to := patch.get("to"))
        else None
        for patch in patches
    ]
    seen = {}

    def change(kind, layer, given):
        x = given.clone().reshape(-1, given.shape[-1])
        for each in injections:
            if (kind, layer) == ("block", each["layer"]):
                x[slice(*each["tokens"])] += each["strength"] * torch.as_tensor(vectors[each["vector"]][layer])
        for patch, other in zip(patches, others, strict=True):
            here = x[slice(*patch["tokens"])]
            if "project" in patch and (kind, layer) == ("block", patch["layer"]):
                direction = torch.as_tensor(vectors[patch["project"]][layer])
                here -= torch.outer(here @ direction, direction) / (direction @ direction)
            for its_kind, its_layer, head in patch.get("components", ()):
                if ("attention" if its_kind == "head" else its_kind, its_layer) == (kind, layer):
                    size = x.shape[1] // heads
                    columns = slice(None) if head is None else slice(head * size, (head + 1) * size)
                    here[:, columns] = other[kind, layer][slice(*patch["to"]["tokens"]), columns] if other else 0
        seen[kind, layer] = x.clone()
        return x.reshape(given.shape)

    def after(kind, layer):
        def hook(_module, _args, output):
            if isinstance(output, tuple):
                return (change(kind, layer, output[0]), *output[1:])
            return change(kind, layer, output)

        return hook

    handles = []
    for layer, block in enumerate(blocks):
        handles.append(block.register_forward_hook(after("block", layer)))
        if not blocks_only:
            handles.append(named(block, MLPS).register_forward_hook(after("mlp", layer)))
            before = lambda _, args, layer=layer: change("attention", layer, args[0])  # noqa: E731
            handles.append(named(block, PROJECTIONS).register_forward_pre_hook(before))
    with torch.no_grad():
        logits = model(input_ids=torch.tensor([[*ids, *reply]]), use_cache=False).logits[0]
    for handle in handles:
        handle.remove()
    return logits.double().log_softmax(-1), seen


def replayed(model, row, vectors, reply=(), blocks_only=False):
    return forward(model, row["prompt_ids"], row["injections"], row.get("patches") or [], vectors, reply, blocks_only)


def reply_logprob(model, row, vectors, reply, blocks_only=False):
    logprobs, _ = replayed(model, row, vectors, reply, blocks_only)
    return sum(logprobs[len(row["prompt_ids"]) - 1 + i, id].item() for i, id in enumerate(reply))
