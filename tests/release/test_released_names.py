"""The names that released docs show must keep working."""

import inspect
import subprocess
import sys
from dataclasses import fields
from pkgutil import resolve_name

import pytest

import posetk
from posetk.config import get_bundled_configs
from posetk.testing.checks import CHECKS

ATTRIBUTES = {
    "posetk": "load hookimpl Options TermOptions Component Likelihood RawLikelihood Prior Searcher Postprocessor Representation Batch Scene Skeleton Objective Estimate Training Grid Pipeline Result PosetkError ConfigError DataError ModelError PhotoError PluginError",
    "posetk.hookspecs": "register_likelihoods register_priors register_searchers register_postprocessors register_representations",
    "posetk.testing": "checks_for write_dataset",
    "posetk.compiled": "kernel",
    "posetk.description": "Description",
    "posetk.refine": "refine",
    "posetk.training": "scattered",
    "posetk:Component": "load example_options knows_sides",
    "posetk:Likelihood": "score part_map propose beliefs illustrate scores_parts_apart",
    "posetk:RawLikelihood": "measure fit",
    "posetk:Prior": "score factors",
    "posetk:Searcher": "search check",
    "posetk:Postprocessor": "revise",
    "posetk:Representation": "describe",
    "posetk:Objective": "score prior part_map estimate",
    "posetk:Training": "people poses scene contrast estimates validation",
    "posetk:Result": "overlay _repr_png_",
}
FLAGS = {
    "run": "--out --format --overlay --set --person-height --box --resume --overwrite --jobs --scheduler --plugin",
    "eval": "--json --person-height --set --scheduler --jobs --plugin",
    "compare": "--data --report --sweep --ablate --cache --no-cache --person-height --scheduler --plugin --json --set --jobs",
    "inspect": "--out --fix --plugin --set --person-height --box",
    "train": "--out --only --set --overwrite --plugin",
    "plugins list": "--plugin",
    "plugins new": "--kind --pythran",
    "plugins check": "--set --plugin",
    "plugins schema": "--plugin",
}


def find_missing_attributes(owner, names):
    return [name for name in names.split() if not hasattr(owner, name)]


@pytest.mark.parametrize("owner", ATTRIBUTES)
def test_module_and_class_attributes(owner):
    assert find_missing_attributes(resolve_name(owner), ATTRIBUTES[owner]) == []


def test_instance_attributes(skeleton, astronaut):
    names_by_instance = {
        skeleton: "parts joints parents lengths mirror_parts mirror_joints joints_of batch_of",
        posetk.Batch.empty(
            skeleton, 1, 1.0
        ): "centre angle elongation present layer scale ends direction to_photo copy set_parts",
        posetk.Scene(
            astronaut, skeleton
        ): "pixels photo width height scale box sample contains derive level levels scales random",
    }
    for instance, names in names_by_instance.items():
        assert find_missing_attributes(instance, names) == []
    estimate_fields = {field.name for field in fields(posetk.Estimate)}
    assert estimate_fields >= {
        *"pose joints confidence visibility source evidence terms score".split()
    }


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        ("posetk:load", {"overrides", "plugins"}),
        ("posetk:Pipeline.__call__", {"person_height", "box"}),
        ("posetk.refine:refine", {"tries"}),
    ],
)
def test_keyword_arguments(function, keywords):
    assert keywords <= set(inspect.signature(resolve_name(function)).parameters)


@pytest.mark.parametrize("command", FLAGS)
def test_command_flags(run_cli, command):
    help_words = run_cli(*command.split(), "--help").stdout.split()
    assert set(FLAGS[command].split()) <= set(help_words)


def test_config_and_check_names():
    assert {"default", "classic", "pictorial", "rectified", "partial"} <= set(get_bundled_configs())
    assert {*CHECKS["likelihood"], *CHECKS["searcher"], *CHECKS["representation"]} >= {
        "shapes_and_types",
        "no_nan",
        "rows_are_independent",
        "absent_parts_add_nothing",
        "inputs_are_untouched",
        "parts_off_the_edge",
        "empty_batches",
        "fast_paths_agree",
        "results_repeat",
        "saved_models_load_the_same",
        "estimates_are_well_formed",
        "joints_survive_the_parts",
    }


def test_documented_modules_need_only_import_posetk():
    # A new process, because importing a submodule elsewhere also makes it an attribute.
    code = "import posetk as p; p.planes, p.refine, p.ratios, p.regions, p.testing.checks_for"
    subprocess.run([sys.executable, "-c", code], check=True)
