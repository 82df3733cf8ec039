"""The checks of a write-up's sentences. The notes are invented."""

import pytest
from scripted import marked

from edgespec.reports.drafting.retelling_check import RetellingCheck
from edgespec.reports.drafting.translation_check import survives_return, translation_fault
from edgespec.reports.drafting.work import work_in
from edgespec.reports.writeup.reading import any_trade


def note(text, template=None):
    return marked(text, template or any_trade())


def fault(text, draft, template=None, **options):
    check = RetellingCheck(note(text, template), lambda word: word not in ("swivles", "triac"), **options)
    return check.fault(note(draft, template))


@pytest.mark.parametrize(
    ("text", "draft"),
    [
        ("broken hinge", "The hinge is broken."),
        ("replace worn belt", "The worn belt needs to be replaced."),
        ("replace worn belt", "We need to replace the worn belt."),
        (
            "Doesn't start. cable split, new plug fitted",
            "It did not start. The cable was split, so we fitted a new plug.",
        ),
        ("possibly triac? two fuses needed", "It is possibly the triac. We need 2 fuses."),
        ("pump 3 brg noisy", "The pump 3 bearing is noisy."),
        ("handle swivles", "The handle swivels."),
        ("Cuts out", "The device cuts out."),
    ],
)
def test_a_draft_may_add_grammar(text, draft):
    assert fault(text, draft) == ""


@pytest.mark.parametrize(
    ("text", "draft", "cause"),
    [
        ("pump 3 leaking", "Pump 8 is leaking.", 'added "8"'),
        ("pump 3 leaking, pump 4 dry", "Pump 4 is leaking, and pump 3 is dry.", "moved"),
        ("shed A door stuck", "The shed door is stuck.", 'left out "A"'),
        ("left tyre worn, right tyre flat", "The right tyre is worn, and the left tyre is flat.", "moved"),
        ("told Marta", "We told Maria.", 'added "Maria"'),
        ("due 3 May", "It is due on 3 June.", 'added "June"'),
        ("forklift struck pallet", "The pallet struck the forklift.", "moved"),
        ("forklift struck pallet", "The forklift was struck by the pallet.", 'added "by"'),
        ("cleaned filter and replaced hose", "We replaced the filter and cleaned the hose.", "moved"),
        ("broken clamp on hose", "The hose is broken.", 'left out "clamp"'),
        ("motor not turning", "The motor is turning.", 'left out "not"'),
        ("belt not worn, hose split", "The belt is worn, and the hose is not split.", "moved"),
        ("possibly triac", "It is the triac.", 'left out "possibly"'),
        ("triac?", "It is the trial.", 'added "trial"'),
        ("seal leaking", "The seal was leaking, and is fixed.", 'added "fixed"'),
        ("replace belt", "We replaced the belt.", "leaves to be done"),
        ("belt needs replacing", "The belt was replaced.", "leaves to be done"),
        ("belt to be replaced", "The belt was replaced.", "leaves to be done"),
        ("needs new battery", "It has a new battery.", "something is open"),
        ("replaced belt", "The belt needs to be replaced.", 'added "needs"'),
        ("replaced hose, need belt", "The hose needs to be replaced, and we need a belt.", "to be done"),
        ("not charging", "We are not charging.", 'added "we"'),
    ],
)
def test_a_draft_may_not_change_what_is_said(text, draft, cause):
    assert cause in fault(text, draft)


def test_an_unlisted_order_is_not_told_as_done():
    assert "leaves to be done" in fault("grout tiles", "We grouted the tiles.", is_open=True)


@pytest.mark.parametrize("draft", ["We slipped on a step.", "He slipped on a step."])
def test_an_injury_is_given_to_nobody_in_particular(draft):
    assert "added" in fault("slipped on step", draft, "incident")
    assert fault("slipped on step", "An employee slipped on a step.", "incident") == ""


@pytest.mark.parametrize(
    ("text", "is_pending", "is_done"),
    [
        ("replace belt", True, False),
        ("belt replaced", False, True),
        ("belt not replaced yet", True, False),
        ("new switch needed", True, False),
        ("belt to be fitted. Fitted belt", False, True),
        ("needs new belt. Fitted new plug", True, True),
        ("cleaned filter, still leaking", True, True),
        ("no action needed", False, False),
    ],
)
def test_words_show_what_is_still_to_do(text, is_pending, is_done):
    work = work_in(note(text))
    assert (bool(work.pending), bool(work.done)) == (is_pending, is_done)


@pytest.mark.parametrize(
    ("draft", "cause"),
    [
        ("La bomba 3 pierde 20 litros, dice Ana.", ""),
        ("La bomba 3 pierde 30 litros, dice Ana.", 'added "30"'),
        ("La bomba 20 pierde 3 litros, dice Ana.", "moved a number"),
        ("La bomba pierde 20 litros, dice Ana.", 'left out "3"'),
        ("La bomba 3 pierde 20 litros, dice Eva.", 'added "Eva"'),
        ("Pump 3 loses 20 litres, says Ana.", "was not translated"),
    ],
)
def test_a_translation_keeps_figures_and_names(draft, cause):
    assert translation_fault(note("Pump 3 loses 20 litres, says Ana."), note(draft)) == cause


@pytest.mark.parametrize(
    ("returned", "survives"),
    [
        ("The brush motor does not turn, and needs a new contact.", True),
        ("The brush motor turns, and needs a new contact.", False),
        ("The brush motor does not turn, and has a new contact.", False),
        ("The bicycle does not move, and needs a new lamp.", False),
    ],
)
def test_a_translation_must_say_the_same_when_it_is_translated_back(returned, survives):
    assert survives_return(note("The motor brush is not turning. It needs a new contact."), note(returned)) == survives
