"""Templates as users write them, and as they get them wrong."""

import re
from pathlib import Path

import pytest

from edgespec import InputError
from edgespec.reports.template_file import built_in_templates, load_template

GOOD = """format = 1
title = "Fence walk"
subject = "walking a fence"

[fields.posts]
type = "integer"
units = ["posts"]

[findings]
key = "fault"
choices = ["rot", "sag"]
units = ["posts"]
thresholds = [{ fault = "rot", unit = "posts", at_least = 3 }]

[sections.summary]
draft = "Sum it up."
"""


def test_the_built_in_templates_load():
    assert [load_template(name).name for name in built_in_templates()] == [
        "equipment-inspection",
        "incident",
        "pest-scouting",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_template_reads_the_same_however_it_is_saved(tmp_path, encoding):
    path = tmp_path / "fence.toml"
    path.write_text(GOOD.replace("Fence", "Clôture"), encoding, newline="\r\n")
    template = load_template(path)
    assert (template.title, template.fields[0].label, template.findings.thresholds[0].at_least) == (
        "Clôture walk",
        "Posts",
        3,
    )


@pytest.mark.parametrize(
    ("right", "wrong", "place"),
    [
        ('"Fence walk"', "Fence walk", "line 2"),
        ('"Fence walk"', "“Fence walk”", "curly quotes"),
        ("format = 1", "format = 2", "format must be 1; a higher number needs a newer"),
        ("title =", "titel =", "title is missing (is titel meant"),
        ('"integer"', '"count"', "fields.posts.type must be one of date, integer"),
        ('"integer"\nunits', '"integer"\nunit', "fields.posts.unit is unknown; did you mean units?"),
        ('"integer"\nunits = ["posts"]', '"choice"', "fields.posts.choices is missing"),
        ("fields.posts", "fields.findings", "fields.findings can't name a field"),
        ('["rot", "sag"]', '["rot", 3]', "findings.choices must hold only texts"),
        ('fault = "rot"', 'fault = "rust"', "findings.thresholds[1].fault must be one of rot, sag"),
        ("at_least = 3", 'at_least = "3"', "findings.thresholds[1].at_least must be a number"),
        ("at_least = 3", "at_least = nan", "at_least must be a finite number"),
        ('key = "fault"', 'key = "fault"\nshare_of = "rails"', "findings.share_of must be one of posts"),
        ('draft = "Sum it up."', "", "sections.summary needs either"),
        ("format = 1", 'format = 1\ngroup_by = ["day"]', "group_by names 'day'"),
        ("format = 1", "format = 1\nx = " + "[" * 5000, "nested too deeply"),
        ("format = 1", "format = 1\n#" + "x" * 200_000, "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_template_names_the_place(tmp_path, right, wrong, place):
    path = tmp_path / "fence.toml"
    path.write_text(GOOD.replace(right, wrong), "utf-8")
    with pytest.raises(InputError, match=f"fence.toml.*{re.escape(place)}"):
        load_template(path)


def test_an_unknown_name_lists_those_that_there_are():
    with pytest.raises(InputError, match="one of equipment-inspection, incident"):
        load_template("pests")


def test_the_templates_in_the_manual_load(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/guide/templates.md").read_text("utf-8")
    path = tmp_path / "manual.toml"
    thresholds = []
    for text in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL):
        path.write_text(text, "utf-8")
        thresholds.append(len(load_template(path).findings.thresholds))
    assert thresholds == [0, 1]
