"""Treatments are compared by their independent units."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import worldkit as wk


def lab(**means):
    """Groups of two, whose members give one more and one less than their group's mean."""
    rows = [
        (treatment, f"{treatment}{group}", f"{treatment}{group}{sign}", turn, mean + sign)
        for treatment, groups in means.items()
        for group, mean in enumerate(groups)
        for sign in (-1, 1)
        for turn in (1, 2)
    ]
    return pd.DataFrame(rows, columns=["treatment", "group", "player", "round", "action"])


def compare(table, **options):
    return wk.compare(table, "action", **{"by": "treatment", "unit": "group"} | options)


def test_each_group_counts_once():
    result = compare(lab(control=[1, 2, 3], fine=[5, 7, 12]))
    assert result["units"].tolist() == [3, 3]
    assert result["mean"].tolist() == [2, 8]
    assert result.loc["control", "high"] == pytest.approx(2 + 4.3027 / 3**0.5, abs=1e-4)
    fine = result.loc["fine"]
    welch = stats.ttest_ind([5, 7, 12], [1, 2, 3], equal_var=False).confidence_interval()
    assert [fine.difference_low, fine.difference_high] == pytest.approx(list(welch))
    # Two of the twenty ways to deal six groups part them as widely.
    assert fine.p == pytest.approx(2 / 20)
    assert np.isnan(result.loc["control", "p"])


def test_any_treatment_can_be_the_baseline():
    result = compare(lab(control=[1, 2, 3], fine=[5, 7, 12]), baseline="fine")
    assert result.loc["control", "difference"] == -6
    with pytest.raises(wk.WorldkitError, match="fine"):
        compare(lab(control=[1, 2], fine=[5, 7]), baseline="fines")


def test_a_unit_in_two_treatments_is_paired_or_named_in_full():
    table = lab(a=[1, 20, 300, 4000], b=[2, 22, 303, 4004])
    table["group"] = table["group"].str[1:]
    with pytest.raises(wk.FormatError, match=r"row 18: The unit '0' is in both 'a' and 'b'"):
        compare(table)
    assert compare(table, paired=True).loc["b", "p"] == pytest.approx(2 / 16)
    assert compare(table, unit=["treatment", "group"]).loc["b", "p"] > 0.5
    with pytest.raises(wk.FormatError, match="'3' has a value in only one"):
        compare(table[:-4], paired=True)


def test_groups_that_were_rematched_are_not_independent():
    table = lab(a=[1, 2], b=[3, 4])
    table.loc[[1, 5], "group"] = ["a1", "a0"]
    with pytest.raises(wk.FormatError, match=r"row 3: .*not independent"):
        compare(table)


def test_stand_ins_and_missing_values_are_left_out_and_stages_are_not_mixed():
    table = lab(a=[1, 2], b=[3, 4]).assign(stage="main", stand_in=False)
    table["action"] = table["action"].astype(float)
    table.loc[0, ["action", "stand_in"]] = [99, True]
    table.loc[2, "action"] = np.nan
    both = pd.concat([table, table.assign(stage="vote", action=50.0)])
    with pytest.raises(wk.FormatError, match="row 18: It is of the stage 'vote'"):
        compare(both)
    assert compare(both, where={"stage": "main"})["mean"].tolist() == [1.5, 3.5]


def test_a_slice_picks_the_same_rows_of_a_table_a_file_and_a_dataset(tmp_path):
    rounds = xr.DataArray(np.arange(13.0), {"round": range(13)})
    rates = xr.DataArray([0.0, 100, 0], {"rate": [0.5, 9.5, 1.5]})
    ds = (rounds + rates).expand_dims(treatment=["a", "b"], seed=[0, 1]).to_dataset(name="action")
    table = ds.to_dataframe().reset_index().query("round > 0")
    table.to_csv(tmp_path / "lab.csv", sep=";", decimal=",", index=False)
    for data in (ds, table, tmp_path / "lab.csv"):
        for span, mean in [(slice(9, 11), 10), (slice(None, 3), 2), (slice(11, None), 11.5)]:
            where = {"round": span, "rate": slice(0.5, 1.5)}
            assert compare(data, unit="seed", paired=True, where=where).loc["a", "mean"] == mean


@pytest.mark.parametrize(
    ("where", "reason"),
    [
        ({"round": slice(3, 9)}, "no row has round from 3 to 9"),
        ({"round": slice(1, 2, 2)}, "list the values"),
        ({"group": slice("a0", "a1")}, "list the values"),
        ({"group": slice(0, 1)}, "row 2: group is 'a0'"),
    ],
)
def test_a_slice_that_picks_nothing_or_is_not_of_numbers_is_refused(where, reason):
    with pytest.raises(wk.WorldkitError, match=reason):
        compare(lab(a=[1, 2], b=[3, 4]), where=where)


def test_a_file_is_read_as_a_spreadsheet_saves_it(tmp_path):
    table = lab(a=[1.5, 2.5], b=[3.5, 4.5]).rename(columns={"action": "Gave"})
    table.to_csv(tmp_path / "lab.csv", sep=";", decimal=",", index=False)
    with pd.ExcelWriter(tmp_path / "lab.xlsx") as book:
        table.assign(Gave=0).to_excel(book, sheet_name="Pilot", index=False)
        table.to_excel(book, sheet_name="Main", index=False)
    named = {"columns": {"Gave": "action"}}
    assert compare(tmp_path / "lab.csv", **named)["mean"].tolist() == [2, 4]
    assert compare(tmp_path / "lab.xlsx", sheet="Main", **named)["mean"].tolist() == [2, 4]
    with pytest.raises(wk.FormatError, match="sheet="):
        compare(tmp_path / "lab.xlsx", **named)
    with pytest.raises(wk.FormatError, match="Mian"):
        compare(tmp_path / "lab.xlsx", sheet="Mian", **named)


def test_a_total_or_another_spelling_is_no_treatment():
    table = lab(a=[1, 2], b=[3, 4])
    table.loc[16] = ["Total", "all", "all", 24, 40]
    with pytest.raises(wk.FormatError, match=r"row 18: .*row of totals"):
        compare(table)
    table.loc[16] = ["A", "a2", "new", 1, 2]
    with pytest.raises(wk.FormatError, match=r"row 18: .*'A' is spelt 'a'"):
        compare(table)


def test_one_unit_gives_no_test():
    with pytest.warns(UserWarning, match="one independent unit"):
        result = compare(lab(a=[1, 2], b=[3]))
    assert result.loc["b", "difference"] == 1.5
    assert result.loc["b", ["low", "p"]].isna().all()


def test_movers_are_found_though_ids_begin_afresh_in_each_session():
    index = pd.MultiIndex.from_product([[1, 2]] * 4, names=["fine", "session", "player", "round"])
    table = index.to_frame(index=False).assign(action=range(16))
    table["group"] = (table["player"] + table["round"]) % 2
    with pytest.raises(wk.FormatError, match="not independent"):
        wk.compare(table, "action", by="fine", unit=["fine", "session", "group"])
    by_session = wk.compare(table, "action", by="fine", unit=["fine", "session"])
    assert by_session["units"].tolist() == [2, 2]


def test_a_sweep_is_paired_by_seed():
    luck = xr.DataArray([0.0, 100, 200, 300, 400], {"seed": range(5)})
    effect = xr.DataArray([0.0, 1], {"fine": [0.0, 2.0]})
    rounds = xr.DataArray([0.0, 2], {"round": [0, 1]})
    ds = xr.Dataset({"total_stock": effect + luck + rounds})
    result = wk.compare(ds, "total_stock", by="fine", baseline=0)
    assert result.loc[2.0, ["units", "mean", "difference", "p"]].tolist() == [5, 203, 1, 2 / 32]
    assert wk.compare(ds, "total_stock", "fine", where={"round": 0}).loc[0.0, "mean"] == 200
    both = wk.compare(ds, "total_stock", "fine", where={"round": slice(0, 1)})
    assert both.loc[0.0, "mean"] == 201
    with pytest.raises(wk.InvalidValueError, match="one arena is not independent"):
        wk.compare(ds.rename(seed="arena"), "total_stock", "fine", unit="arena")


@pytest.mark.slow
def test_under_no_effect_it_rejects_one_time_in_twenty():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 8)
    table = pd.DataFrame({"group": groups, "treatment": groups % 2})
    rejections = np.zeros(3)
    for _ in range(800):
        rows = rng.normal(size=(12, 1)) + rng.normal(0, 0.5, (12, 8))
        means = rows.mean(axis=1)
        ours = compare(table.assign(action=rows.ravel()))["p"].iloc[1]
        exact = stats.ttest_ind(means[::2], means[1::2]).pvalue
        naive = stats.ttest_ind(rows[::2].ravel(), rows[1::2].ravel()).pvalue
        rejections += np.array([ours, exact, naive]) <= 0.05
    ours, exact, naive = rejections / 800
    # Three standard errors. On normal means the t test is exact, and shows these draws' own luck.
    assert ours == pytest.approx(0.05, abs=0.023)
    assert ours == pytest.approx(exact, abs=0.01)
    assert naive > 0.3
