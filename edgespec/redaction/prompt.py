"""The examples that teach the verifier to say what a note's terms are. They are invented, and may be cached on disk."""

from edgespec.text.messages import Message

HEADING, BULLET, COLON = "Terms:", "\n-", ":"

_SYSTEM = "Say what each term in the note is."
_EXAMPLES = {
    "Hi Tomasz, the Bramley trees at Wilson Farm have canker. Welder Sandy and N. Abe took the Iveco to Perth. "
    "Fitted 771203. Abe is 55190 on the payroll.": {
        "Bramley": "plant",
        "Tomasz": "person",
        "Wilson Farm": "place",
        "Welder": "job",
        "771203": "part",
        "Sandy": "person",
        "Fitted": "word",
        "55190": "ID",
        "N. Abe": "person",
        "Iveco": "product",
    },
    "the midwife gave zanele ibuprofen and her uncle told cliff baker from unilever about the aphids at two oak rise": {
        "ibuprofen": "product",
        "zanele": "person",
        "midwife": "job",
        "unilever": "company",
        "uncle": "word",
        "cliff baker": "person",
        "aphids": "animal",
        "two oak rise": "address",
    },
    "Viljo is now at Kalda põik 14, on 604 11 872. He ran the Valtra 6400 in Shed 3 and got 14 22 31 18 bales.": {
        "Valtra 6400": "product",
        "Kalda põik 14": "address",
        "14 22 31 18": "amount",
        "Viljo": "person",
        "604 11 872": "phone",
        "Shed 3": "place",
    },
    "Auditor: LEE, K. Asked Dawn to send the Makita from Leeds to Kirkegata 9.": {
        "Asked": "word",
        "Dawn": "person",
        "Auditor": "job",
        "Kirkegata 9": "address",
        "Leeds": "place",
        "LEE": "person",
    },
}


def messages_for(note: str) -> list[Message]:
    messages: list[Message] = [{"role": "system", "content": _SYSTEM}]
    for example, terms in _EXAMPLES.items():
        answer = HEADING + "".join(f"{BULLET} {term}{COLON} {label}" for term, label in terms.items())
        messages += [{"role": "user", "content": example}, {"role": "assistant", "content": answer}]
    return [*messages, {"role": "user", "content": note}]
