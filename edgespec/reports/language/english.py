"""The English that notes of every trade share. Patterns match word keys joined by single spaces."""

import re


def _any(*choices: str) -> str:
    return f"(?:{'|'.join(choices)})"


def words_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


def numbered(text: str, first: int) -> dict[str, int]:
    return {word: number for number, word in enumerate(text.split(), first)}


# No name or quoted value begins or ends with one of these.
FUNCTION_WORDS = words_of(
    """a about across actually after again all along also am an and any anyway are around as at back be because been
    before being both btw but by can could did didnt do does doing done dont during each for from had has have he her
    here hes hey him his how i id if ill im in into is isnt it its ive just like me mean more most my near neither no
    none nor not now of off oh ok okay on only or our out over per right she so some sorry still than that thats the
    their them then there theres these they this those though through to today too uh um under up us very wait was we
    well went were weve what when where which while who will with without would yeah yes yet you"""
)
# Words that say nothing by themselves, so drafted prose may use them although the note doesn't.
REPORTING_WORDS = words_of(
    """according absence absent additionally affect amount approximately assess average carry check conduct confirm
    count date detail detect discover employee evidence examine experience find follow found however identify include
    indicate inspect inspection involve level locate location look made make mention name note number observe
    observation occur other overall percent place presence present rate receive record report result reveal sample saw
    search see seen show sign specifically state suffer survey sustain take took total type use visit worker"""
)
POSITIONS = words_of("left right upper lower front rear top bottom middle side inner outer")
# Real words that are one slip away from some term, and so are never read as a misspelling of it.
COMMON_WORDS = FUNCTION_WORDS | REPORTING_WORDS | words_of("blank clock drown market trips whites")

_IRREGULAR = (
    "advise advice, become became, begin began begun, bend bent, bite bit bitten, bleed bled, blow blew blown, "
    "break broke broken, bring brought, build built, burn burnt, buy bought, catch caught, come came comes, "
    "die died dying death dead, do does did done doing, drive drove driven, eat ate eaten, fall fell fallen, "
    "feel felt, find found, foot feet, "
    "freeze froze frozen, get got, give gave given, go goes going went gone, hang hung, "
    "hold held, keep kept, leaf leaves, lose lost loss, make made, pay paid, remove removal, ride rode, run ran, "
    "say said, see saw seen, sell sold, send sent, show shown, sit sat, sleep slept, slide slid, smell smelt, "
    "speak spoke spoken, spin spun, stand stood, steal stole stolen, stick stuck, strike struck, swing swung, "
    "take took taken, tear tore torn, tell told, think thought, throw threw thrown, try tried, use used using, "
    "wear wore worn, write wrote written"
)
# A word's plain form, by each of its others.
IRREGULAR = {form: forms.split()[0] for forms in _IRREGULAR.split(", ") for form in forms.split()[1:]}

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
LIFE_STAGES = (
    "adult", "nymph", "larva", "larvae", "egg", "egg mass", "crawler", "pupa", "pupae", "juvenile", "caterpillar",
    "grub", "male", "female",
)  # fmt: skip
# Headers of the columns that a note is often joined from.
HEADERS = words_of(
    """action cause comment complaint defect description detail diagnosis discrepancy fault finding issue narrative note
    observation problem remark resolution solution summary symptom"""
)

_FILLER = _any("no", "wait", "sorry", "oh", "oops", "er", "uh", "um", "hang on", "hold on")
_RETRACTION = _any(
    "sorry", "wait", "oops", "actually", "correction", "typo", "i mean", "i meant", "or rather", "my mistake",
    "(?:make|scratch|strike|change) (?:that|it)(?: to)?", "call it", "should be", "no (?:its|it was|thats)",
    r"recount(?:ed)?", "(?:but )?(?:it was|its) really", "but (?:it was|its|did|only did)", "miscounted",
    r"but (?:\w+ )?only(?: \w+ through| managed)?", "(?:im|that was|thats) wrong", "take that back",
    "forget what i said",
)  # fmt: skip
RETRACTION = re.compile(rf"\b{_RETRACTION}\b")
# All that stands between a slip and its correction, when the two are side by side.
CORRECTION = re.compile(rf"{_any(_FILLER, _RETRACTION)}(?: {_any(_FILLER, _RETRACTION)})*|\*")

# After a name that is withdrawn.
WITHDRAWN = re.compile(
    rf"^(?:[^\w.] )*(?:\? no\b|no (?:, )?(?:the|its|this|that)\b|(?:at first )?(?:no |but )?(?:, |i )?{_RETRACTION}\b)"
)

# After a number that sums up those before it.
TOTAL = re.compile(r"(?:\w+ )?(?:in all|in total|total|altogether|all told)\b")
# Before one: "2 x 10 = 20".
PRODUCT = re.compile(r"\d (?:\w+ )?[x*+\u00d7] \d+ (?:\w+ )?=$")
# After a thing that was seen and not counted.
UNCOUNTED = re.compile(
    r"\b(?:no (?:count|number|tally|attempt)|uncounted|(?:not|didnt|gave up)(?: \w+){0,2} (?:count\w*|number))"
)

# Before a date or a count that belongs to another time, or that is only a limit or a plan.
ANOTHER_TIME = re.compile(
    r"\b(?:last(?! stop)|previous(?:ly)?|prev|prior|earlier|since|next|due|until|till|recheck|re - check|return|"
    r"revisit|again|back (?:on|in)|scheduled|planned|intended|meant to|supposed to|booked|expires?|threshold|thresh|"
    r"limit|before|yesterday|at first|follow(?: -)? up|from$|^was$)\b"
)
# What follows one of these in its clause is only supposed. "Not sure if" and "to see if" ask, and suppose nothing.
CONDITION = re.compile(r"(?<!sure )(?<!see )(?<!know )(?<!tell )(?<!\bas )\b(?:if|unless)\b(?!.*\bbut\b)")
# These colour all that follows them, until the note comes back to the present.
STORY_OF_ANOTHER_TIME = re.compile(
    r"\b(?:last (?:time|visit|week|year|saw)|before the|at first|neighbou?rs?)\b"
    r"(?!.*(?:\b(?:today|now|this|but|ours?)\b|\)))"
)
ANOTHER_TIME_AFTER = re.compile(
    r"\b(?:last (?:week|time|visit|year|month|round)|ago|previously|threshold)\b(?! \w+ was| was| \W| it)"
)
# After a number that measures something else.
OTHER_UNITS = words_of(
    """° degree deg f c celsius fahrenheit am oclock sec second min minute h hr hour d day wk week month mo yr year mm
    cm m km in inch ft foot feet mile mph kph kg g lb pound oz ml l litre liter gal gallon acre ac ha hectare psi bar
    volt v amp row € $ dollar st nd rd th time"""
)
# Before a number that labels or measures something else.
LABELS = words_of(
    "# $ € £ row rows r line post posts bay aisle unit truck invoice number temp rh ph wind humidity battery"
)

FRACTION_BAR = re.compile(r"(?:\w+ )?(?:(?:out )?of|outt?a|among|amongst)(?: (?:the|those|these|my|our|its))?")
RATE = re.compile(r"(?:\w+ )?(?:per|/|%|percent)(?: |$)")
# Before a number that is only a limit.
BOUNDS = {
    "at most": re.compile(
        r"(?:< =|\u2264|\b(?:at most|up to|(?:not?|never) (?:more than|higher than|over|above|exceeding)|"
        r"max(?:imum)?(?: of)?))$"
    ),
    "at least": re.compile(r"(?:> =|\u2265|\b(?:at least|not? (?:less than|fewer than|under|below)|minimum(?: of)?))$"),
    "under": re.compile(r"(?:<|\b(?:under|below|(?:less|fewer|lower) than|short of|nowhere near|not yet|not even))$"),
    "over": re.compile(r"(?:(?<![-=] )>|\b(?:over|above|more than|upwards of|exceed\w*))$"),
}
EXAMINED = re.compile(r"(?:check|examin|inspect|sampl|look|search|assess|pull)ed")
# Between a number of things and what afflicts them: "3 shelves had mould".
HAVING = words_of("with w had have has show showed showing were are infested infected affected positive carried")

_NOT = r"(?:not|didnt|never|wasnt|werent|havent|hasnt|hadnt|couldnt|cant|cannot|wont|wouldnt|dont|doesnt|isnt|arent)"
_LOOKING = _any(
    r"(?:check|chk|look|scout|assess|inspect|examin|sampl|survey|monitor|search|test|evaluat)\w*",
    "(?:get|got)(?: a?round)? to", "(?:have|had|get|got) (?:the |a )?(?:time|chance)",
)  # fmt: skip
_SEEING = _any(
    "find", "finding", "found", "see", "seen", "saw", "seeing", "present", "evident", r"turn\w* up",
    r"(?:spot|detect|observ|notic|show|appear|arriv|return|recurr?)\w*", "come back", "caught",
)  # fmt: skip
_SKIPPING = _any(
    rf"{_NOT}(?: \w+){{0,2}}? {_LOOKING}(?! (?:any|a single|count|good|bad|great|like|too)\b)",
    rf"(?:no time|forgot|unable|no chance|too \w+|needs?|still have|yet) (?:\w+ )?to (?:be )?{_LOOKING}",
    r"too (?:early|late)(?: \w+){0,3} to (?:judge|tell)", "no time for", r"no idea(?! how)",
    "(?:cant|cannot|couldnt|didnt) do(?! an?\\b)",
    r"skip\w*", "un(?:checked|inspected)",
)  # fmt: skip
_SIGN = _any(
    "any", "a", "an", "single", "one", "the", "signs?", "traces?", "evidence", "symptoms?", "of", "live", "new",
    "fresh", "visible", "active", "more", "further", "obvious", "for", "either", "sight", "hint",
)  # fmt: skip
_NOTHING = _any(
    "none", "nil", "neg", "negative", "- ve", "nope", "nada", "rien", "nein", "pas vu", "no hay", "zilch", "nothing",
    "absent", "clean", "clear", "all (?:fine|good|ok)", "empty", "zero", "nowhere", "in vain", "free of it",
    "neither (?:has|was|is|were|found|seen|present)", "without (?:success|finding)", "(?:found|saw) (?:no|neither)",
    "no (?:signs?|traces?|evidence|symptoms?|luck)", rf"{_NOT}(?: \w+)? (?:{_SEEING}|any|a single|a one|one|there)",
    r"(?:ck|chk|check|test)\w* (?:\w+ )?(?:good|ok|okay|passed|satisfactory)", "ruled out",
)  # fmt: skip
_NO_AMOUNT = "(?:count|number|tally|idea|worse|more|bad|much|many|scored|too)"

# What is said before a thing's name, and after it.
LOOKING_FOR = re.compile(rf"\b(?:{_LOOKING}|hunt\w*|watch\w*)(?: \w+){{0,4}} for(?: \w+){{0,2}}$")
UNCHECKED_BEFORE = re.compile(
    rf"\b(?:{_SKIPPING}\b(?: \w+){{0,5}}|"
    rf"(?:will|ill|gonna|(?:going|supposed|meant|planned) to) (?:be )?(?:{_LOOKING}|do|leave)(?: for| the)?)$"
)
UNCHECKED_AFTER = re.compile(
    rf"^(?:\S+ ){{0,5}}?(?:{_SKIPPING}|next (?:time|visit|trip|round)|another day|n / [ac]|not done|not part of|"
    rf"(?:will|to) (?:wait|be {_LOOKING})|left for|tbd|todo)\b"
)
ABSENT_BEFORE = re.compile(
    r"\b(?:no|without|neither|nor|zero|0|nil|free of|free from|clear of|cl(?:ean|ear) for|neg(?:ative)? for|"
    rf"nothing \w+|not|without {_SEEING}|none (?:had|has|have|showed|with)|"
    "no ?(?:body|one)(?: was| were| got)?(?: taken to)?|stopped|quit|no longer|(?:fails?|failed|unable) to|"
    rf"{_NOT}(?: be| being| get| go| need| require| taken| to| the)*|"
    rf"(?:{_NOT}(?: \w+){{0,2}}|(?:none|neither) of(?: \w+){{1,3}}) {_SEEING}|{_NOT}(?= any)|"
    rf"failed to {_SEEING})(?: {_SIGN})*$"
)
# After "nothing", these show that there was something.
_MILD = r"(?:of(?! (?:them|these|those|it)(?: \W|$))|like|but|else|to worry|serious|major|bad|much)"
ABSENT_AFTER = re.compile(
    rf"(?<!\w){_NOTHING}\b(?! {_MILD}\b)|^(?:[^\w.] )*(?:(?:no|non|0)\b(?! {_NO_AMOUNT})|not\b(?! \w))|"
    r"(?<!\w)(?:no|0)$|"
    r"^(?:- )?free\b(?! \w+ing)|^(?:from (?:\w+ ){1,3})?(?:(?:is|are|was|were|has|have|all|now|been) )*"
    r"(?:gone(?! \w+ly| up| through| wild)|cleared|eradicated|eliminated|disappeared)\b|"
    r"^(?:[:=] )?[\u2717\u2718\u274c\u00d8\u00f8]|^[:=] [-\u2013\u2014]$"
)
# A whole sentence that answers the one before it.
BARE_DENIAL = re.compile(rf"(?:(?:i|we|there|but|was|were|did|could) )*(?:{_NOTHING}|no)(?: (?:any|at all|{_SEEING}))*")
PRESENT_AFTER = re.compile(
    r"^(?:[^\w] |(?:also|both|is|are|was|were) )*(?:yes|present|pos|positive|\+ ve|confirmed|everywhere|still|"
    rf"{_NOT}(?: \w+){{0,2}} (?:(?:clear|eradicat|eliminat|controll?|resolv|cur|fix|repair|stopp?|heal)"
    r"(?:ed|ing)?|gone|under control)|(?:no|not(?: any)?) (?:better|worse))\b"
)
DENIED = re.compile(rf"\b(?:no|never|without|{_NOT})(?: (?:at all|very|too|so|that|a bit|as|been|be|a|an|any))*$")
# Before what only might have happened.
AVERTED = re.compile(r"\b(?:non|nearly|near(?= -|$)|almost|potential(?:ly)?|(?:could|might|would) have)(?: -| been)?$")
# Before a thing that is only feared, and after one that only names a treatment or a test.
FORESEEN = re.compile(
    r"\b(?:(?:watch\w*(?: out)?|(?:look|eye) out) for|(?:risk|danger|threat|prevention) (?:of|for)|in case of|"
    r"protect\w* from)$"
)
NAMED_FOR = words_of("spray treatment fungicide program programme preventive preventative prevention risk test tested")
# A share that is told without a number.
SHARES = words_of("half third quarter most majority every all")
# All that stands between two things that share a verb or a negative.
JOINING = re.compile(r"(?:, )?(?:and|or|nor|&|\+)(?: (?:any|for|the))?|/|,")
NEGATIVES = re.compile(rf"\b(?:no|none|nor|neither|without|nothing|nowhere|{_NOT})\b")
# Near a thing's name, these suggest that it is spoken of for some reason other than having been seen.
HEDGES = re.compile(
    r"\b(?:if|maybe|might|may|possibl[ey]|suspect\w*|thought|wonder\w*|risk|will|ill|gonna|going to|tomorrow|next|"
    r"last (?:year|season)|neighbou?r\w*|reported|reports|rolled|postponed|prevent\w*|against|for|no idea|expect\w*|"
    r"samples?|lab)\b|\?"
)
UNSURE = re.compile(r"\b(?:maybe|might|possibl[ey]|probabl[ey]|perhaps|suspect\w*|not sure|unsure|unconfirmed)\b")
# These grade anything, so alone they don't show which field is meant.
GRADES = words_of("low medium high good fair poor bad light heavy small large")
# These say that a part is sound.
SOUND = words_of("ok okay fine good normal alright")
# These stand for any finding, so "no problems" names none.
ANY_FINDING = words_of("problem issue trouble fault defect damage injury pest disease")
# What makes "replace blown fuse" tell of a fault, as "replace fuse" doesn't.
AILING = re.compile(r"\w{2,}(?:ed|wn|rn|ty)|burnt|burst|split|frozen|bad")
PEOPLE = words_of(
    """he she i we they him her employee worker person man woman operator driver contractor miner victim injured
    someone nobody"""
)
ARTICLES, OWNERS = words_of("a an the"), words_of("his her my their")
BEFORE_NOUN = ARTICLES | OWNERS | words_of("between both from in into of on two under with")
BEFORE_BARE_VERB = words_of("did didn't him her later not them to would")
CLAUSE_OPENERS = words_of("after as because before but causing so that then until when where while")
INTRANSITIVE = re.compile(r"f[ae]ll\w*|slip\w*|die[ds]")
PLACE_BEFORE = words_of("across along at beside in inside near on outside under")
SEVERITY = re.compile(
    r"\b(?:(?:very|really|quite|fairly|pretty|too|not|not too|not very) )?(?:light|slight(?:ly)?|mild|minor|moderate|"
    r"heavy|heavily|severe(?:ly)?|serious|major|bad(?:ly)?|worse|terrible|extensive|widespread|rampant|patchy|scattered|"
    r"everywhere|all over|throughout|dying|out of control)\b"
)
# Work that was done, or that an order asks for. The model's quotes add whatever this lacks.
WORK = re.compile(
    r"(?:spray|dust|treat|drench|fumigat|releas|replac|chang|swapp|repair|fitt|refitt|install|clean|tighten|adjust|"
    r"greas|weld|glu|solder|flush|unblock|topp|servic|prun|mow)ed|applied|rebuilt|sutured|stitched"
)
ORDERS = words_of("adjust apply change clean fit install overhaul refit repair replace service spray tighten")
# In a clause about what hasn't happened.
NOT_YET = re.compile(
    rf"\b(?:needs?|needed|should|must|will|would|could|might|if|ill|gonna|going to|to be|due|plan\w*|{_NOT})\b"
)
INTERVAL = re.compile(
    r"\b(?:re - entry|re ?entry|rei|phi|interval|harvest|withh\w+|every|repeat\w*|wait\w*|keep out)\b"
)
# In the label or question of a date that lies ahead, and before such a date.
AHEAD = re.compile(
    r"\b(?:next|due|re ?-? ?check|revisit|return|follow ?-? ?up|will|should|until|expir\w+|deadline|again|"
    r"(?:come|be|go) back)\b"
)
ADVICE = re.compile(
    r"\b(?:should|must|ought|(?:recommend|advis|suggest|treat)\w*|appl(?:y|ied|ication)|dos(?:e|age))\b"
)

# Of a job, these say that it is still to do; and that it was done, or that the thing works again.
PENDING = re.compile(
    r"(?<!\bno )(?<!\bnot )(?<!\bnothing )(?<!\bnt )(?<!\bno \w{6} )(?<!\bno \w{7} )(?<!\bno \w{5} )\b(?:"
    r"needs?|needing|requires?|(?:needed|required)(?! (?:an?|the|\w+ing|\d+|to)\b)|"
    r"should|must|will(?! not)|ill|(?:is|are|has|have|still|yet) to|to be (?:\w+ed|done)|"
    r"await\w*|waiting (?:for|on)|pending|outstanding|tbc|tbd|todo|to do|re(?: -)? ?check|revisit|follow(?: -)? up|"
    r"(?:on|to|please) order|back(?: -)? ?order|ordered|sourcing|remind|please|chase|requested|booked|scheduled|"
    r"overdue|(?:service|inspection|test|check|is|now) due(?! to)|"
    r"under investigation|for now|temporar\w+|could be \w+ed|next (?:visit|time|week|month|shift))\b"
)
# Of those, the ones that also hold in the story of an injury.
OWED = re.compile(r"\b(?:needs?|should|must|await\w*|pending|outstanding|to be \w+ed|follow(?: -)? up|investigation)\b")
_MENDED = r"(?:fix|repair|resolv|solv|clear|replac|sort|finish|complet|mend|clos)(?:e|ed)?"
UNFIXED = re.compile(
    rf"\b(?:(?:{_NOT}|(?:unable|no time|failed) to)(?: (?:yet|be|been|fully|able|to|get|it))* (?:{_MENDED}|done|help)|"
    r"un(?:fixed|resolved|repaired|finished)|(?:un|ir)repa\w+|beyond repair|not yet|no (?:better|change|luck)|"
    rf"persists?|(?:still|remains?) (?:{_NOT}|no|open|out|off|down|dead|broken|faulty|loose|stuck|"
    r"(?:locked|tagged) o(?:ut|ff)|isolated|"
    r"(?:leak|drip|stick|trip|fail|block|jam|smok|rattl|overheat|slip|miss|wait|flicker|cut|happen|nois)\w+))\b"
)
FIXED = re.compile(
    r"\b(?:fixed|repaired|resolved|solved|sorted|mended|restored|rectified|cured|completed|finished|closed out|"
    r"back (?:in (?:service|use)|to normal|on ?line|up)|(?:now|again) (?:works?|working|runs|running|ok|okay|fine)|"
    r"(?:work\w*|runs|running|ok|okay|fine|good)(?: \w+)? (?:now|again)|all (?:ok|okay|good|working|done))\b"
)
# Work on a fault, besides WORK.
MENDING = re.compile(
    r"cleared|removed|reset|freed|sealed|patched|taped|oiled|lubricated|secured|emptied|washed|"
    r"re(?:connect|attach|seat|start|boot|wir|fill|align|new|assembl|seal|calibrat|stock|charg)ed|un(?:jamm|clogg)ed"
)
URGENT = re.compile(
    r"(?<!\bnot )(?<!\bno )(?<!\bnon - )\b(?:urgent(?:ly)?|asap|dangerous|unsafe|critical|do not use|dont use|"
    r"(?:safety|fire|trip) (?:hazard|risk)|gas leak|smell of gas|evacuated)\b"
)
