def test_new_plugin_with_a_kernel_builds_and_passes_its_tests(run_shell):
    script = "posetk plugins new compiled --pythran; pip install ./compiled; pytest compiled/tests"
    assert "10 passed" in run_shell(script)
