"""Every bundled config, and every combination of the bundled terms and searchers."""

import pytest
from PIL import Image

import posetk
from posetk.config import get_bundled_configs
from posetk.registry import get_registry

# Coarse searches that report a person whatever their score.
SEARCHER_OPTIONS = {
    "tree": {"angles": 8, "elongations": [1], "threshold": -50, "max_people": 1},
    "combinatorial": {"candidates": 8, "threshold": -50},
}


def get_bundled_components(kind):
    components = [entry.component for entry in get_registry().entries if entry.origin == "posetk"]
    return [
        pytest.param(component, id=component.name)
        for component in components
        if component.kind == kind
    ]


@pytest.mark.parametrize("name", get_bundled_configs())
def test_blank_image_has_no_people(name):
    pipeline = posetk.load(name)
    for size in ((1, 1), (200, 150)):
        assert pipeline(Image.new("RGB", size, "gray")).people == []


@pytest.mark.parametrize("name", get_bundled_configs())
def test_results_do_not_depend_on_thread_count(name, astronaut, monkeypatch):
    results = []
    for thread_count in ("1", "2"):
        monkeypatch.setenv("POSETK_THREADS", thread_count)
        results.append(posetk.load(name)(astronaut, person_height=850, min_score=0))
    assert results[0].people
    assert results[0].to_dict() == results[1].to_dict()


@pytest.mark.parametrize("name", ["pictorial", "rectified", "classic", "default"])
def test_upper_body_uses_the_full_body_models(name, astronaut_path):
    person = posetk.load(name, ["representation=upper_body"])(astronaut_path, min_score=0).people[0]
    assert "neck" in person.joints
    assert [part for part in person.parts if "leg" in part] == []


@pytest.mark.parametrize("searcher", SEARCHER_OPTIONS)
@pytest.mark.parametrize("prior", get_bundled_components("prior"))
@pytest.mark.parametrize("likelihood", get_bundled_components("likelihood"))
def test_composition_finds_a_person_or_is_rejected(
    likelihood, prior, searcher, astronaut, tmp_path
):
    config = {
        "representation": "full_body",
        "likelihoods": {likelihood.name: likelihood.example_options(tmp_path / "image.png")},
        "priors": prior.name,
        "searcher": {searcher: SEARCHER_OPTIONS[searcher]},
    }
    if searcher == "tree" and not prior.implements("factors"):
        with pytest.raises(posetk.ConfigError, match="`kinematic`"):
            posetk.load(config)
    elif searcher == "combinatorial" and likelihood.name == "interpart":
        with pytest.raises(posetk.ConfigError, match="single part"):
            posetk.load(config)
    else:
        person = posetk.load(config)(astronaut.resize((96, 96)), person_height=170).people[0]
        term_names = {frozenset(part.terms) for part in person.parts.values()}
        assert term_names == {frozenset([likelihood.name, prior.name])}
