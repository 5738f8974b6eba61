"""What the scripts share in choosing their tables and in summing up."""

import argparse

import pandas as pd
from problems import tables
from scipy.stats import gmean


def parser_of(text):
    return argparse.ArgumentParser(description=text, formatter_class=argparse.RawTextHelpFormatter)


def table_parser(text):
    """A parser of the options that `chosen_tables` reads."""
    parser = parser_of(text)
    parser.add_argument("folders", nargs="*", help="of Parquet tables; by default, generated ones")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--skip", nargs="+", metavar="TABLE", default=[])
    return parser


def chosen_tables(options):
    """A loader for each table, by name."""
    found = {
        name: load for each in options.folders or [None] for name, load in tables(each).items()
    }
    if unknown := {*(options.only or []), *options.skip} - found.keys():
        raise SystemExit(f"no table is named {sorted(unknown)}; there are {list(found)}")
    return {name: found[name] for name in options.only or found if name not in options.skip}


def show_ratios(ratios):
    """Prints a frame of ratios where less is better, and sums up each column."""
    overall = {
        "geometric mean": ratios.apply(gmean, nan_policy="omit"),
        "median": ratios.median(),
        "worst": ratios.max(),
    }
    print(pd.concat([ratios, pd.DataFrame(overall).T]).round(3).to_string(), flush=True)
