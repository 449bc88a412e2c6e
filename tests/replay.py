"""Independent truth: one plain, uncached forward pass. It shares no code with whitebear."""

import torch


def forward(model, ids, edits=(), blocks=None):
    """Log-probabilities [tokens, vocabulary] and block outputs [layers, tokens, width].

    An edit is (layer, start, end, delta); end None runs to the last token.
    """
    blocks = blocks or (model.transformer.h if hasattr(model, "transformer") else model.get_decoder().layers)
    outputs = []

    def hook(_module, _args, output):
        hidden = output[0] if isinstance(output, tuple) else output
        for layer, start, end, delta in edits:
            if layer == len(outputs):
                hidden[0, start:end] += torch.as_tensor(delta).to(hidden)
        outputs.append(hidden[0].clone())

    handles = [block.register_forward_hook(hook) for block in blocks]
    with torch.no_grad():
        logits = model(input_ids=torch.tensor([list(ids)], device=model.device), use_cache=False).logits[0]
    for handle in handles:
        handle.remove()
    return logits.cpu().double().log_softmax(-1).float(), torch.stack(outputs).cpu()


def reply_logprob(model, prompt_ids, reply_ids, edits=(), blocks=None):
    logprobs, _ = forward(model, [*prompt_ids, *reply_ids], edits, blocks)
    return sum(logprobs[len(prompt_ids) - 1 + i, id].item() for i, id in enumerate(reply_ids))


def exported_logprob(model, row, vectors):
    """From an exported row and vectors.safetensors alone."""
    delta = row["vector"] and row["strength"] * vectors[row["vector"]][row["layer"]]
    edits = [(row["layer"], start, end, delta) for start, end in row["injected"]]
    return reply_logprob(model, row["prompt_ids"], row["reply_ids"], edits)
