"""The few facts about English words and capitals that redaction relies on."""

import re
from dataclasses import dataclass

from edgespec.engine.scorer import Scorer

_LETTERS = r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])*"  # with accents and vowel signs
LETTERS = re.compile(_LETTERS)
# "O'Brien" and "Ji-woo" are one word each, and the ending of "Jorge's" is none.
WORD = re.compile(
    rf"(?<![^\W_])(?<!\w['\u2019]){_LETTERS}(?:(?:-|['\u2019](?=[^\W\d_]{{2}})(?!(?i:ll|re|ve)\b)){_LETTERS})*(?![^\W_])"
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = _words("""
    a about above across after again all along also am an and any are around as at be because been before behind below
    beside between both but by can cc could did down during each for from had has have hello her here hers hey hi him
    his how i if im in into is it its just me my near next no not now of off ok okay on once only onto or our out over
    past per please re said says she he should since so some than thanks that the their them then there these they this
    those through to told too uh um under until up us was we were what when where which while who why with would yes
    you your dear regards sincerely cheers anybody anyone everybody everyone nobody somebody someone other others
""")
# A capitalised word after one of these is a name, whatever the verifier thinks.
HONORIFICS = _words("mr mrs ms mx miss mister dr prof mme mlle herr frau sra señor señora")
# The verifier calls these people, as they are, but they name nobody.
ROLES = HONORIFICS | _words("""
    doctor nurse midwife professor sir madam sgt rev pt patient rn md gp client customer caller tenant resident
    guest visitor student teacher child baby mother father mum mom dad husband wife son daughter brother sister aunt
    uncle neighbour neighbor friend colleague owner manager supervisor foreman boss employee worker staff crew team
    tech technician engineer mechanic operator driver applicator inspector scout grower contractor caretaker witness
    aider farmer buyer coach agent officer chief director attendees user author sender name injured victim
    complainant claimant applicant beneficiary recipient respondent passenger person man woman
""")
CALENDAR = _words("""
    monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thur thurs fri sat today yesterday
    tomorrow january february march july september october november december feb apr aug sep sept oct nov dec
""")
# These join the parts of a name, as in "Ahmed bin Rashid".
PARTICLES = _words("""
    abu af al ap ben bin bint binti da dal dalla das de degli dei del della den der des di do dos du el ibn la le les
    lo mac nic ní ó te ten ter van vom von y zu zum zur
""")
NEVER_NAMES = FUNCTION_WORDS | ROLES | CALENDAR
ALSO_NAMES = _words("An Can He Per So")
_ARTICLES = _words("a an the")
_BEFORE_PEOPLE = ROLES | _words("""
    ask asked tell told call called phoned rang met thank thanks hi hey hello dear named cc signed regards cheers
""")
_AFTER_PEOPLE = _words("says said told asked thinks reckons wants reports reported saw will has")
_INTRODUCES = re.compile(r"\b(?:this is|name(?: is| was|['\u2019]s)|call me|named (?:him|her)) $", re.I)
# Dictation is recognised by this many words on each side having one capital at most.
_NEIGHBOURS = 10


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    end: int
    is_capitalised: bool
    is_initial: bool
    is_cued: bool  # it stands where a person's name would
    after_honorific: bool
    after_article: bool
    in_dictation: bool
    may_start_name: bool
    may_go_on: bool  # the next word could be part of the same name


def read_words(note: str) -> list[Word]:
    found = list(WORD.finditer(note))
    texts = ["", *(word[0] for word in found), ""]
    gaps = [note[a:b] for a, b in zip([0, *(w.end() for w in found)], [*(w.start() for w in found), None], strict=True)]
    words = []
    for index, word in enumerate(found):
        (before, text, after), (gap_before, gap_after) = texts[index : index + 3], gaps[index : index + 2]
        capital, near = text[0].isupper(), texts[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 2]
        initial = capital and len(text) == 1 and gap_after.startswith(".")
        titled = _is_honorific(before, gap_before, text)
        plain = text.lower() in NEVER_NAMES and not (text in ALSO_NAMES and after.istitle())
        plain |= len(text) == 1 and gap_before.rstrip()[-1:].isdigit()  # a unit, as in "3 L oil"
        parted_as_in_name = gap_after == " " or (gap_after in (".", ". ") and (initial or text == "St"))
        words.append(
            Word(
                text,
                *word.span(),
                is_capitalised=capital,
                is_initial=initial,
                is_cued=(before.lower() in _BEFORE_PEOPLE and gap_before.strip("*:,=>'\" ") == "")
                or bool(_INTRODUCES.search(note, max(0, word.start() - 12), word.start()))
                or (after in _AFTER_PEOPLE and gap_after == " " and before.lower() not in _ARTICLES),
                after_honorific=titled,
                after_article=before in _ARTICLES and gap_before == " ",
                in_dictation=sum(other[:1].isupper() and len(other) > 1 for other in near) <= 1,
                may_start_name=initial or not plain or (titled and capital),
                may_go_on=parted_as_in_name and _may_follow(text, after),
            )
        )
    return words


def _is_honorific(title: str, gap: str, word: str) -> bool:
    if title.lower() not in HONORIFICS or gap not in (" ", ". ") or word.lower() in ROLES:
        return False
    if word[0].isupper():  # but not "MS Excel"
        return (title.istitle() or word.isupper()) and (gap == " " or word.lower() not in FUNCTION_WORDS)
    return title in ("mr", "mrs", "mister", "dr") and gap == " "


def _may_follow(word: str, following: str) -> bool:
    if not following:
        return False
    if (word[0].isupper() or word in PARTICLES) and (following[0].isupper() or following.split("-")[0] in PARTICLES):
        return following.lower() not in CALENDAR or following == "March"  # nearly any word can be a surname
    return not word[0].isupper() and following.lower() not in NEVER_NAMES


def is_rare(scorer: Scorer, word: str) -> bool:
    """The verifier's vocabulary serves as a dictionary: an everyday word is one token in lower case."""
    return len(scorer.encode(f" {word.lower()}")) > 1
