"""How series look. Colour never works alone: each series also has a shape or a letter, and controls are dashed."""

from dataclasses import dataclass
from itertools import cycle
from string import ascii_uppercase

from whitebear.findings import Figure
from whitebear.records import OUTCOMES

INK, MUTED, GRID = "#1d232b", "#5b6470", "#e8eaed"
COLOURS = ("#0065a4", "#d55e00", "#00916a", "#b8609a", "#c78a00", "#3fa0d8", "#332288", "#7a4b1e")
GREYS = ("#454b54", "#7d858f", "#a3aab3")
DASHES = ((5, 3), (2, 2), (7, 2, 1, 2))
SHAPES = (
    "M-1,0A1,1 0 1 1 1,0A1,1 0 1 1 -1,0Z",
    "M-.85,-.85H.85V.85H-.85Z",
    "M0,-1.15L1.1,.85H-1.1Z",
    "M0,-1.2L1.2,0L0,1.2L-1.2,0Z",
    "M0,1.15L1.1,-.85H-1.1Z",
    "M-.35,-1.1H.35V-.35H1.1V.35H.35V1.1H-.35V.35H-1.1V-.35H-.35Z",
    "M1.15,0L-.85,1.1V-1.1Z",
)
# Blue affirms, orange denies, purple is broken, grey is neither and yellow is doubtful, in every run.
OUTCOME_COLOURS = dict(
    zip(
        OUTCOMES.values(),
        "#08457e #3b86c4 #a9d0ee #f6cf94 #e5933a #a85a14 #6f4a9b #c2abdc #c9cdd2 #70767e #e3d85c".split(),  # noqa: SIM905
        strict=True,
    )
)


@dataclass(frozen=True)
class Style:
    colour: str
    shape: str = SHAPES[0]
    dash: tuple[int, ...] = ()
    letter: str = ""

    @property
    def ink(self) -> str:
        """A colour for text on top of this one."""
        red, green, blue = bytes.fromhex(self.colour[1:])
        return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 145 else "#ffffff"


def styles_of(figure: Figure) -> dict[str, Style]:
    names = list(dict.fromkeys(point.series for point in figure.points))
    colours, greys = cycle(COLOURS), cycle(zip(GREYS, DASHES, strict=True))
    if figure.kind == "stack":
        known = OUTCOME_COLOURS if set(names) <= set(OUTCOME_COLOURS) else dict(zip(names, colours, strict=False))
        lettered = zip(known.items(), cycle(ascii_uppercase), strict=False)
        return {name: Style(colour, SHAPES[1], (), letter) for (name, colour), letter in lettered if name in names}
    if figure.kind == "scatter":
        return {
            name: Style(GREYS[1], SHAPES[1], DASHES[0]) if name in figure.controls else Style(COLOURS[0])
            for name in names
        }
    styles = {}
    order = [name for name in figure.series or names if name not in figure.controls]
    order += [name for name in figure.controls if name in names]
    for name, shape in zip(order, cycle(SHAPES), strict=False):
        colour, dash = next(greys) if name in figure.controls else (next(colours), ())
        styles[name] = Style(colour, shape, dash)
    return {name: style for name, style in styles.items() if name in names}
