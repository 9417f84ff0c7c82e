"""A seeded share of the campaign."""

from differential import campaign


def test_no_rewrite_changes_what_a_program_does(capsys):
    assert campaign.main(["--count", "480", "--seed", "1", "--least", "1"]) == 0, capsys.readouterr().out


def test_a_campaign_that_reaches_too_few_rewrites_fails(capsys):
    assert campaign.main(["--count", "12"]) == 1
    assert "fired in fewer than 20 programs" in capsys.readouterr().out
