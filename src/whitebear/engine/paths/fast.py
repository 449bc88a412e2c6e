"""The fast path: every distinct token state is computed once.

Two rows have the same residual at a position and layer if their tokens and edits agree up to that position and
below that layer. So the blocks are cut into segments at the injected layers, and each segment runs only on the
distinct states (nodes) of the batch. A sweep over one prompt has one clean row below the injection, however many
vectors there are; repeats of a trial share their whole prompt. A patch cuts just below its lowest component.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from whitebear.engine.model.residual import Done, Network
from whitebear.engine.paths.attention import Attention, Unsupported, attending
from whitebear.engine.paths.memory import Index, Pair, Places, PromptMemory, ReplyMemory
from whitebear.engine.paths.rows import Reading, Removal, Row, Swap, add, median_norm, reply_deltas, shared_prefix
from whitebear.engine.paths.taps import Sources, Taps

# Tokens in one forward call. On a CPU, larger activations fall out of the cache for no gain.
CHUNK = {"cpu": 1024}
DEFAULT_CHUNK = 8192
LINE_COST = 8
"""Copying a row's keys and values takes about as long as this many queries over them."""


class FastPath:
    name = "fast"
    mixes_lengths = True

    def __init__(self, network: Network, sample: tuple[int, ...]) -> None:
        """`sample` is a few tokens of ordinary text."""
        self.network, self._sample = network, sample
        self._prefixes: dict[tuple[int, ...], dict[nn.Module, Pair]] = {}
        self._token_bytes = 0
        self.score_dtypes: dict[nn.Module, torch.dtype] = {}

    def _read(self, ids: tuple[int, ...]) -> dict[nn.Module, Pair]:
        return dict(FastBatch(self, [Row(ids)], 0, {}).prompts.take()) if ids else {}

    def start(self, rows: Sequence[Row], sources: Sources | None = None) -> "FastBatch":
        self.token_bytes()  # a fixed text picks the scores' dtypes, so that no result depends on the trials before it
        ids = shared_prefix(rows)
        # The latest two are kept, since paired batches take turns.
        prefix = self._prefixes.pop(ids, None) or self._read(ids)
        self._prefixes = dict(list(self._prefixes.items())[-1:]) | {ids: prefix}
        return FastBatch(self, rows, len(ids), prefix, sources)

    def token_bytes(self) -> int:
        if not self._token_bytes:
            held = sum(stored.nbytes for pair in self._read(self._sample).values() for stored in pair)
            self._token_bytes = held // len(self._sample)
        return self._token_bytes

    def state_bytes(self) -> int:
        """A row holds nothing but keys and values."""
        return 0


class FastBatch:
    def __init__(
        self,
        path: FastPath,
        rows: Sequence[Row],
        start: int,
        prefix: dict[nn.Module, Pair],
        sources: Sources | None = None,
    ) -> None:
        self.network, self.rows, self.start = path.network, rows, start
        self.taps = Taps(self.network, rows, sources)
        self.taps.begin({index: range(start, len(row.ids)) for index, row in enumerate(rows)})
        self._attention = partial(Attention, prefix=prefix, score_dtypes=path.score_dtypes)
        self.lengths = np.array([len(row.ids) - start for row in rows])
        self.prompts, self.windowed = PromptMemory(), False
        self.valid = np.arange(self.lengths.max()) < self.lengths[:, None]
        self.tokens = np.zeros(self.valid.shape, np.int64)
        self.tokens[self.valid] = [id for row in rows for id in row.ids[start:]]
        self.readings = self._prefill()
        self.place = np.arange(len(rows))
        self.deltas = reply_deltas(rows)
        self._verify_attention()

    def _verify_attention(self) -> None:
        """What a check on a short prompt cannot see: a window that the model applies only through its mask."""
        config = self.network.config
        kinds = set(getattr(config, "layer_types", None) or ())
        if len(self.prompts.layers) != len(self.network.blocks) or kinds - {
            "full_attention",
            "sliding_attention",
        }:
            raise Unsupported("not every block has plain or sliding attention")
        slides = "sliding_attention" in kinds if kinds else getattr(config, "sliding_window", None)
        if slides and not self.windowed:
            raise Unsupported("its attention window is applied through the mask alone")

    def _wanted(self, spans: Sequence[range]) -> tuple[np.ndarray, np.ndarray]:
        rows = np.repeat(np.arange(len(spans)), [len(span) for span in spans])
        return rows, np.array([position - self.start for span in spans for position in span], np.int64)

    def _prefill(self) -> list[Reading]:
        depth, rows = len(self.network.blocks), self.rows
        reads = self._wanted([row.read_at for row in rows])
        wanted = self._wanted([row.logits_at for row in rows])
        residual = torch.empty(depth, len(reads[0]), self.network.width, device=self.network.device)
        norms: list[float | None] = [None] * len(rows)
        edited = {edit.layer for row in rows for edit in row.edits}
        cuts = sorted({-1, *edited, *(_cut_for(patch) for row in rows for patch in row.patches)})

        owner = _owners(np.where(self.valid, self.tokens, -1), self._change_numbers(-1))
        hidden = below = None
        for cut, stop in zip(cuts, [*cuts[1:], depth], strict=True):
            if hidden is not None and below is not None:
                owner = _owners(owner, self._change_numbers(cut))
            owned = self.valid & (owner == np.arange(len(rows))[:, None])
            nodes = (owned.cumsum().reshape(owned.shape) - 1)[owner, np.arange(owner.shape[1])]
            if hidden is not None and below is not None:
                for index, row in enumerate(rows):
                    if row.edits and row.edits[0].layer == cut:
                        norms[index] = median_norm(hidden[below[index, self._slots(index, 0)]])
                hidden = _in_order(hidden, below[owned])
                self._inject(hidden, cut, owned, nodes)
            hidden = self._segment(hidden, cut, stop, owned, nodes, (nodes[reads], residual), nodes[wanted])
            below = nodes

        assert hidden is not None
        return [
            Reading(*parts)
            for parts in zip(
                hidden.split([len(row.logits_at) for row in rows]),
                residual.split([len(row.read_at) for row in rows], 1),
                norms,
                strict=True,
            )
        ]

    def _slots(self, index: int, which: int) -> slice:
        edit = self.rows[index].edits[which]
        return slice(edit.start - self.start, self.lengths[index] if edit.end is None else edit.end - self.start)

    def _edits(self, layer: int) -> Iterator[tuple[int, int]]:
        for index, row in enumerate(self.rows):
            yield from ((index, which) for which, edit in enumerate(row.edits) if edit.layer == layer)

    def _change_numbers(self, cut: int) -> np.ndarray:
        """[rows, slots]: equal numbers where the same edits are made at this cut, and the same patches begin."""
        changes: list[tuple[int, Hashable, slice]] = [
            (index, self.rows[index].edits[which].name, self._slots(index, which)) for index, which in self._edits(cut)
        ]
        for index, row in enumerate(self.rows):
            for turn, patch in enumerate(row.patches):
                if _cut_for(patch) == cut:
                    slots = slice(patch.at.start - self.start, min(patch.at.stop, len(row.ids)) - self.start)
                    changes.append((index, (turn, patch.name), slots))
        numbers, names, seen = np.zeros_like(self.tokens), dict[Hashable, int](), dict[tuple[int, int], int]()
        for index, name, slots in changes:
            kind = names.setdefault(name, len(names))
            numbers[index, slots] = [seen.setdefault((n, kind), len(seen) + 1) for n in numbers[index, slots].tolist()]
        return numbers

    def _inject(self, hidden: Tensor, layer: int, owned: np.ndarray, nodes: np.ndarray) -> None:
        for index, which in self._edits(layer):
            slots = self._slots(index, which)
            mine = nodes[index, slots][owned[index, slots]]
            if len(mine):
                edited = hidden[mine[0] : mine[-1] + 1]
                edited.copy_(add(edited, self.rows[index].edits[which].delta))

    def _segment(
        self,
        hidden: Tensor | None,
        cut: int,
        stop: int,
        owned: np.ndarray,
        nodes: np.ndarray,
        reads: tuple[np.ndarray, Tensor],
        wanted: np.ndarray,
    ) -> Tensor:
        """From the nodes' residual at `cut` to that at `stop`; past the last block, to the `wanted` nodes' logits."""
        depth, (read_nodes, residual) = len(self.network.blocks), reads
        tokens = torch.from_numpy(self.tokens[owned])
        positions = torch.from_numpy(owned.nonzero()[1] + self.start)
        distinct, back = np.unique(wanted, return_inverse=True)
        outputs = []

        def compute(first: int, last: int, attention: Attention) -> None:
            here = np.flatnonzero((read_nodes >= first) & (read_nodes < last))
            keep = distinct[(distinct >= first) & (distinct < last)] - first

            def locate(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
                found = nodes[rows, positions - self.start]
                return np.where(found < last, found - first, -1)

            def visit(layer: int, output: Tensor) -> Tensor:
                if layer == stop:  # the next segment edits and reads it
                    outputs.append(output[0])
                    raise Done
                if layer == cut and hidden is not None:
                    output = hidden[None, first:last].to(output.device)
                output = tap(layer, output)
                if len(here):
                    residual[layer, here] = output[0, read_nodes[here] - first].to(residual)
                if layer == depth - 1 and not len(keep):
                    raise Done
                return output

            ids, at = tokens[None, first:last], positions[None, first:last]
            layers = range(max(cut, 0), min(stop + 1, depth))
            with self.network.skipping(cut + 1), attending(self.network.config, attention), ExitStack() as stack:
                tap = stack.enter_context(self.taps.hooked(locate))
                if stop == depth and not any(row.taped for row in self.rows):
                    needed = np.union1d(keep, read_nodes[here] - first)
                    # Never none: a 4-bit layer ends the process on an empty input.
                    stack.enter_context(self.network.finishing(Index(needed if len(needed) else np.arange(1)).beside))
                result = self.network.forward(ids, at, visit, layers, (0, keep), use_cache=False)
            self.windowed |= attention.windowed
            if result is not None:
                outputs.append(result.logits[0])

        for chunk in self._chunks(owned, nodes):
            compute(*chunk)
        if stop < depth:
            return torch.cat(outputs)
        return _in_order(torch.cat(outputs), back).float() if outputs else torch.empty(0, 0)

    def _chunks(self, owned: np.ndarray, nodes: np.ndarray) -> Iterator[tuple[int, int, Attention]]:
        """Whole rows at a time. A row shares nodes only with earlier rows, which have then been computed."""
        counts, device, ends = owned.sum(1), self.network.device, self.lengths
        pieces = -(-int(counts.sum()) // CHUNK.get(device.type, DEFAULT_CHUNK))
        piece = (counts.cumsum() - 1) * pieces // counts.sum()
        places = self._places(owned, nodes, piece.repeat(counts))
        table = Index(places[nodes])
        for number in np.unique(piece):
            rows = np.flatnonzero((piece == number) & (counts > 0))
            first, last = int(counts[: rows[0]].sum()), int(counts[: rows[-1] + 1].sum())
            # A row owns the end of its prompt. That is cut into lines of one width.
            width = _width(counts[rows])
            lines = [(row, at) for row in rows for at in range(ends[row] - counts[row], ends[row], width)]
            owner, starts = np.array(lines).T
            slots, last_slot = starts[:, None] + np.arange(width), ends[owner, None] - 1
            new, seen = Index(places[first:last]), Index(places[nodes[owner, : ends[rows].max()]])
            remember = partial(self.prompts.remember, Places(int(places.max()) + 1, new, seen, table))
            # Padding queries repeat their row's last slot, and are dropped.
            used = slots <= last_slot
            place = None if used.all() else Index(np.flatnonzero(used))
            yield first, last, self._attention(Index(np.minimum(slots, last_slot)), place, remember)

    def _places(self, owned: np.ndarray, nodes: np.ndarray, chunks: np.ndarray) -> np.ndarray:
        """Where each node's keys are stored. Those that no other row or reply will read make way for the next chunk."""
        kept = np.full(len(chunks), any(row.room for row in self.rows))
        kept[nodes[self.valid & ~owned]] = True
        within_chunk = np.arange(len(chunks)) - np.searchsorted(chunks, chunks)
        return np.where(kept, kept.cumsum() - 1, kept.sum() + within_chunk)

    @cached_property
    def replies(self) -> ReplyMemory:
        """Made at the first step, out of the prompts' memory, which is then empty."""
        most = max(len(row.ids) + row.room for row in self.rows) - self.start
        return ReplyMemory(self.prompts, len(self.rows), int(self.lengths.max()), most)

    def step(self, tokens: Sequence[int], alive: Sequence[int]) -> Tensor:
        order, count = np.array(alive), len(alive)
        moved = np.flatnonzero(self.place[order] != np.arange(count))
        if len(moved):
            self.replies.move(self.place[order[moved]], moved)
            self.place[order] = np.arange(count)
        slots = self.lengths[order]
        self.replies.reserve(count, int(slots.max()) + 1)
        remember = partial(self.replies.remember, Index(np.stack([np.arange(count), slots])))
        rows = torch.tensor(alive, device=self.network.device)
        self.taps.begin({row: range(at, at + 1) for row, at in zip(alive, (slots + self.start).tolist(), strict=True)})

        def visit(layer: int, hidden: Tensor) -> Tensor:
            return tap(layer, add(hidden, self.deltas[layer][rows]) if layer in self.deltas else hidden)

        attention = self._attention(Index(slots[:, None]), None, remember)
        ids, at = torch.tensor([tokens]), torch.from_numpy(slots[None] + self.start)
        with attending(self.network.config, attention), self.taps.hooked(lambda rows, _: self.place[rows]) as tap:
            result = self.network.forward(ids, at, visit, {*self.deltas, *self.taps.layers}, use_cache=False)
        self.lengths[order] += 1
        return result.logits[0]


def _cut_for(patch: Swap | Removal) -> int:
    """The last block whose output is still the same as without the patch, or is itself patched."""
    return min(each.layer if each.kind == "block" else each.layer - 1 for each in patch.components)


def _in_order(x: Tensor, order: np.ndarray) -> Tensor:
    return x if np.array_equal(order, np.arange(len(x))) else x.index_select(0, Index(order).beside(x))


def _width(counts: np.ndarray) -> int:
    """The cheapest for rows of these many queries. Wide lines need padding, and each line copies its row's keys."""
    widths = np.union1d(counts, 2 ** np.arange(int(counts.max()).bit_length()))
    lines = (-(-counts // widths[:, None])).sum(1)
    # Few more lines than rows, or those copies would outgrow the batch's budget.
    cost = np.where(lines <= 2 * len(counts), lines * (widths + LINE_COST), np.inf)
    return int(widths[cost.argmin()])


def _owners(*keys: np.ndarray) -> np.ndarray:
    """[rows, slots]: the first row whose keys equal this row's at this slot and all before it."""
    owner = np.zeros_like(keys[0])
    for slot in range(owner.shape[1]):
        history = owner[:, slot - 1] if slot else owner[:, 0]
        for key in keys:
            history = history * (key.max() + 2) + key[:, slot] + 1
        _, first, group = np.unique(history, return_index=True, return_inverse=True)
        owner[:, slot] = first[group]
    return owner
