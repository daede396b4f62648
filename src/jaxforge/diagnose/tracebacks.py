"""Python's errors, above all about a name that is not there, and whose code raised them.

They are read from a block's unwrapped text, so the patterns here have no spaces.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import zip_longest

from jaxforge.diagnose import ecosystem
from jaxforge.diagnose.logs import Block

REACH = 6000  # how far before an error its traceback is read; less than the blocks' overlap
LONGEST_PATH = 300
MOST = 100  # different errors read from one block
MESSAGE = 300  # how much of what an exception says is read
LEAD = 120  # how far before a message the words of a logger are looked for
FUNCTION = re.compile(rb"([\w.<>]{1,100}?)(?:\.__init__|\.__new__)?\(\)\W{0,9}$")
BARE = r"'?(?P<name>\w{1,80})"  # a name that no quote need end, so that only its line can
STACK = r"(?:jax|flax|optax|orbax|haiku|chex)[\w.]{0,80}"  # a module, likewise
RETIRED = r"(?P<name>\w{1,80}?)(?:was|is|hasbeen)(?:deprecated|removed)"


class Kind(Enum):
    ATTRIBUTE = auto()  # `owner` is a module
    IMPORT = auto()  # the same, in `from owner import name`
    FOLDER = auto()  # the same, where `owner` is a folder with no code of its own
    MODULE = auto()
    ARGUMENT = auto()  # `owner` is a function
    SIGNATURE = auto()  # the same, called in a way that it does not take
    OPTION = auto()
    MEMBER = auto()  # `owner` is a class
    PICKLED = auto()  # `owner` is a module, in which a pickle looks for the name
    RETIRED = auto()  # JAX itself says that the name is gone
    LANGUAGE = auto()  # what an old Python says of newer syntax or annotations
    NEW_PYTHON = auto()  # what a new Python says of code that older ones took
    OTHER = auto()  # any exception: only its traceback can say something


@dataclass(frozen=True)
class Frame:
    package: str | None  # as imported; None for code that is not installed
    file: str
    importing: bool = False  # whether it is a module's top level
    source: str = ""  # what follows its heading
    standard: bool = False  # whether it is in Python's own library

    @property
    def is_own(self) -> bool:
        """Whether it is the program's: a script, a notebook or a checkout."""
        return not (self.package or self.standard)

    @property
    def is_messenger(self) -> bool:
        """Whether it only passes on a request for a name."""
        return bool(MESSENGERS.search(self.file) or (self.package and LOOKUP.match(self.source)))

    @property
    def module(self) -> str:
        return self.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


@dataclass(frozen=True)
class Traceback:
    frames: tuple[Frame, ...] = ()
    last_lines: str = ""  # what follows the innermost frame's heading: its source
    python: str | None = None
    whole: bool = False  # whether it is there from its first line, with no frames folded away

    @property
    def caller(self) -> Frame | None:
        """The innermost frame, leaving out Python's own and those that only pass a request on."""
        callers = (f for f in reversed(self.frames) if not (f.is_messenger or f.standard))
        return next(callers, None)

    @property
    def beyond_jax(self) -> Frame | None:
        """The innermost frame that is not of JAX, of what it needs, or of Python."""
        below = ecosystem.CORE | ecosystem.UNDER_JAX
        outer = (f for f in reversed(self.frames) if f.package not in below and not f.standard)
        return next(outer, None)

    @property
    def in_stack(self) -> bool:
        """Whether JAX or one of its libraries takes part."""
        return any(
            ecosystem.in_stack(frame.package) or (frame.package and USES_JAX.search(frame.source))
            for frame in self.frames
        )


@dataclass(frozen=True)
class Lack:
    kind: Kind
    owner: str
    name: str  # of OTHER, the exception's class and the start of its message
    raised: bool  # programs also log these messages, about what they can do without
    removed_in: str | None  # if the message says so
    traceback: Traceback
    span: tuple[int, int]  # in the block's text


def _pattern(source: str) -> re.Pattern[bytes]:
    """Compile a pattern in which ' is any quote, and OWNER and NAME are dotted names."""
    source = source.replace("'", r"""(?:\\{0,2}['"`])""")
    for group in ("owner", "name"):
        source = source.replace(group.upper(), rf"(?P<{group}>[\w.]{{1,100}}?)")
    return re.compile(source.encode())


# Each has words that the squeezed text must hold, which spares most blocks a search, and starts
# with words, which makes a search fast.
ERRORS = [
    (kind, words.encode(), _pattern(source))
    for kind, words, source in [
        (
            Kind.ATTRIBUTE,
            "hasnoattribute",
            r"odule(?<!initializedmodule)'OWNER'hasnoattribute'NAME'",
        ),
        (
            Kind.ATTRIBUTE,
            "hasnoattribute",
            r"odule(?<!initializedmodule)(?P<owner>jax[\w.]{0,60}?)hasnoattribute" + BARE,
        ),
        (Kind.IMPORT, "cannotimportname", r"annotimportname'NAME'from'OWNER'"),
        (Kind.IMPORT, "cannotimportname", r"annotimportname'NAME'(?!from)"),
        (Kind.IMPORT, "cannotimportname", r"annotimportname'?NAME'?from(?P<owner>" + STACK + ")"),
        (Kind.MODULE, "nomodulenamed", r"Nomodulenamed'NAME'(?!;)"),
        (Kind.MODULE, "nomodulenamed", r"Nomodulenamed(?P<name>" + STACK + ")"),
        (Kind.MODULE, "nomodulenamed", r"Nomodulenamed'(?P<name>[\w.]{1,100}+)(?!')"),
        (Kind.PICKLED, "getattribute", r"getattribute'NAME'on<module'OWNER'"),
        (Kind.ARGUMENT, "unexpectedkeyword", r"gotanunexpectedkeywordargument'NAME'"),
        # As a test summary or a quotation cuts it off.
        (Kind.SIGNATURE, "unexpectedkeyword", r"gotan(?P<name>unexpected)keyword(?!argument')"),
        (Kind.SIGNATURE, "positional-only", r"gotsome(?P<name>positional-only)"),
        (Kind.SIGNATURE, "required", r"\)missing\d{1,2}(?P<name>required)"),
        (Kind.SIGNATURE, "positionalargument", r"\)takes\w{1,12}?(?P<name>positional)argument"),
        (Kind.SIGNATURE, "multiplevalues", r"got(?P<name>multiplevalues)forargument"),
        (Kind.OPTION, "configoption", r"Unrecognizedconfigoption:(?P<name>(?:jax|flax)_\w{1,80})"),
        (Kind.MEMBER, "objecthasnoattribute", r"'OWNER'objecthasnoattribute'NAME'"),
        (Kind.MEMBER, "tracerhasno", r"(?P<owner>Tracer)hasnoattribute" + BARE),
        (
            Kind.ATTRIBUTE,
            "hasnoattribute",
            r"(?<!odule)'(?P<owner>jax[\w.]{0,60})'hasnoattribute'NAME'",
        ),
        (Kind.ATTRIBUTE, "error:jax", r"Error:(?P<owner>jax[\w.]{0,60}?)hasnoattribute" + BARE),
        (Kind.RETIRED, "error:jax.", r"Error:(?P<owner>jax(?:\.\w{1,40}){0,5})\." + RETIRED),
        (Kind.RETIRED, "removedinjax", r"Error:(?!jax\.)" + RETIRED + r"(?=inJAX)"),
        (Kind.NEW_PYTHON, "mutabledefault", r"Error:(?P<name>mutabledefault)<class'"),
        (Kind.LANGUAGE, "notsubscriptable", r"Error:'(?P<name>type|ABCMeta)'objectisnotsubscr"),
        (Kind.LANGUAGE, "unsupportedoperand", r"Error:unsupportedoperandtype\(s\)for:'NAME'"),
        (Kind.LANGUAGE, "invalidsyntax", r"SyntaxError:(?P<name>invalidsyntax)"),
        (Kind.OTHER, "error", r"Error(?P<name>:[^:]{1,20}|(?<=AssertionError)(?![(:,)]))"),
        (Kind.OTHER, "exception:", r"Exception(?P<name>:[^:]{1,20})"),
    ]
]
REMOVED_IN = re.compile(rb".{0,60}?removedin(?:JAX|jax)v?(\d{1,3}\.\d{1,3}\.\d{1,3})")
START = b"Traceback(mostrecentcalllast)"
# How CPython, IPython, Colab's clipboard, pytest and rich head a frame.
HEADING = re.compile(
    r"""\.py(?=\\?",line\d|:\d{1,6}(?:[,:]?in|[^:\d\]])|in[\w<]|\]\()"""
    r"""|(?P<typed>CellIn\[|<ipython-input-|<stdin>|<string>|<python-input-)"""
)
# Markdown takes <module> for a tag and hides it, and IPython and SyntaxError name only functions.
TOP_LEVEL = re.compile(
    r'.{0,30}?in<module>|",line\d+,in(?:import|from)|(?:",line|:)\d+(?![\d,:]|in)'
)
USES_JAX = re.compile(r"(?<!a)jax\.[a-z_]{3}|jnp\.|importjax|fromjax")
# The name of an exception in an `except` line, or at the head of IPython's traceback.
NOT_RAISED = re.compile(rb"except[\w.,(]{0,80}Error:|AssertionErrorTraceback")
IMPORTS = re.compile(r"from([\w.]{1,100}?)import(.{1,400}?)(?=from[\w.]{1,100}?import|$)")
HANDLED = b"Duringhandlingoftheaboveexception"
LOGGED = re.compile(rb"info|warn|debug|optional|skip|initializebackend|fallingback", re.IGNORECASE)
CLASS = re.compile(rb"[\w.]{0,100}$")
FOLDED = re.compile(r"\dframes|skippinghidden")
INSTALLED = re.compile(r".*(?:site|dist)-packages/(?:[^/]+\.egg/)?([\w/.-]+)$")
# A checkout shows its package by the name twice, or by a src folder before or after it.
CHECKOUT = re.compile(r".*/(?:(?P<twice>\w+)/(?=(?P=twice)/)|src/|(?=\w+/_src/))(\w+/[\w/]+\.py)$")
STANDARD = re.compile(r"(?:[Pp]ython-?3[\d.]*|/[Ll]ib)/(?:importlib/|concurrent/futures/)?\w+\.py$")
MESSENGERS = re.compile(r"(?:^|/)(?:importlib/\w+|jax/_src/(?:deprecations|config)|jax/config)\.py")
LOOKUP = re.compile(r".{0,30}?in__getattr__")
PYTHON = re.compile(r"[Pp]ython3\.?(\d{1,2})[/\\]")


def lacks(block: Block) -> Iterator[Lack]:
    """Yield each error once, however often the block repeats it, and Python's own reports first."""
    found: dict[tuple[bool, bytes], tuple[Kind, re.Match[bytes]]] = {}
    for kind, words, pattern in ERRORS:
        if block.holds(words):
            for match in pattern.finditer(block.unwrapped.text):
                if kind is not Kind.OTHER or _ended_the_program(match):
                    found.setdefault((_is_reported(match), match[0]), (kind, match))
    for _, (kind, match) in sorted(found.items(), key=lambda item: not item[0][0])[:MOST]:
        yield _lack(kind, match, block)


def _is_reported(match: re.Match[bytes]) -> bool:
    """Return whether the name of an exception leads up to a message."""
    lead = match.string[max(0, match.start() - LEAD) : match.start() + len("Exception:")]
    return bool(re.search(rb"(?:Error|Exception):[\w.<>()'\"`\\]*[:,]?.{0,10}$", lead))


def _ended_the_program(match: re.Match[bytes]) -> bool:
    text, end = match.string, match.start() + len("Error")
    in_source = NOT_RAISED.finditer(text, max(0, end - LEAD), end + len("Traceback"))
    if any(each.end() > end for each in in_source):
        return False
    return HANDLED not in text[end : end + MESSAGE].partition(START)[0]


def _word(match: re.Match[bytes], group: str, block: Block) -> str:
    """Return a group. One that no quote ends has run on into the next words, so it is cut."""
    if group not in match.re.groupindex:
        return ""
    if match.end(group) < match.end():
        return match[group].decode()
    start, end = block.unwrapped.span(*match.span(group))
    return re.split(rb"[^\w.-]", block.text[start:end])[0].decode().rstrip(".")


def _lack(kind: Kind, match: re.Match[bytes], block: Block) -> Lack:
    view, at = block.unwrapped, match.start()
    start, end = view.span(*match.span())
    owner, name = _word(match, "owner", block), _word(match, "name", block)
    if kind in (Kind.ARGUMENT, Kind.SIGNATURE):
        # The function is one word of its line, which the unwrapped text runs into those before.
        stop = start + match[0].startswith(b")")
        name = match["name"].decode()
        if function := FUNCTION.search(block.text, max(0, start - LEAD), stop):
            owner, start = function[1].decode(), function.start()
    elif kind is Kind.OTHER:
        word = CLASS.search(block.text, max(0, start - LEAD), start)
        start = word.start() if word else start
        name = view.text[view.position(start) : at + MESSAGE].decode()
    traceback = before(block, start)
    if kind is Kind.IMPORT and not owner:
        # Before 3.7, Python names the module only in the source, among a notebook's other lines.
        imports = IMPORTS.findall(traceback.last_lines)
        owner = next((module for module, names in imports if name in names), "")
    elif kind is Kind.IMPORT and view.text.startswith(b"(unknownlocation)", match.end()):
        kind = Kind.FOLDER if "." not in owner and owner not in ecosystem.CORE else kind
    said = REMOVED_IN.match(match.string, match.end() - len("removed"))
    removed_in = said[1].decode() if said and kind is Kind.RETIRED else None
    raised = _is_reported(match) or not LOGGED.search(view.text, max(0, at - LEAD), at)
    return Lack(kind, owner, name, raised, removed_in, traceback, (start, end))


def before(block: Block, offset: int) -> Traceback:
    """Return the traceback that ends at a place in the block's text."""
    view = block.unwrapped
    stretch = view.text[view.position(max(0, offset - REACH)) : view.position(offset)]
    _, first_line, rest = stretch.rpartition(START)
    text, whole = rest.decode(), bool(first_line)
    frames: list[Frame] = []
    pythons: list[str] = []
    end = 0
    headings = list(HEADING.finditer(text))
    for heading, following in zip_longest(headings, headings[1:]):
        if FOLDED.search(text, end, heading.start()):
            frames.clear()  # the caller may be among the frames that a notebook has folded away
            whole = False
        path = text[max(end, heading.end() - LONGEST_PATH) : heading.end()]
        pythons += PYTHON.findall(path)
        frame = Frame(None, "") if heading["typed"] else _frame(path)
        end = heading.end()
        source = text[end : following.start() if following else None]
        frames.append(replace(frame, importing=bool(TOP_LEVEL.match(source)), source=source))
    # An earlier exception ends the frames that were its own.
    if re.search(r"\wError:.{40}", text[end:]) and not re.search(r"raise|except", text[end:]):
        return Traceback()
    return Traceback(tuple(frames), text[end:], f"3.{pythons[-1]}" if pythons else None, whole)


def _frame(text: str) -> Frame:
    """Return the frame whose path ends the text."""
    path = re.sub(r"\\+", "/", text)
    if installed := INSTALLED.match(path):
        return Frame(installed[1].partition("/")[0].removesuffix(".py"), installed[1])
    if checkout := CHECKOUT.match(path):
        package = checkout[2].partition("/")[0]
        if package in ecosystem.CORE | ecosystem.LIBRARIES:
            return Frame(package, checkout[2])
    standard = bool(STANDARD.search(path))
    path = re.split(r'File/?"|File(?=[/~]|[A-Z]:)|[^\w/.-]', path)[-1]
    return Frame(None, "/".join(path.split("/")[-3:]).lstrip("/"), standard=standard)
