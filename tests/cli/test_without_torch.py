from support.commands import finish, start

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from edgespec.cli import main; sys.exit(main())"


def test_train_names_its_extra_before_it_fetches_a_model(home):
    result = finish(start("train", "smollm2-135m", "--offline", entry=("-c", WITHOUT_TORCH)))
    assert result.is_refusal(1) and "edgespec[train]" in result.err
    assert not home.exists()
