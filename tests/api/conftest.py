import pytest

from support.sample import sample_project


@pytest.fixture(scope="module")
def server(serve_for_module, module_upstream, tmp_path_factory, request):
    """The sample project, with the module's SETTINGS."""
    settings = getattr(request.module, "SETTINGS", {})
    return serve_for_module(sample_project(tmp_path_factory.mktemp("sample"), module_upstream, **settings))
