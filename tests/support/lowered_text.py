"""Runs passes on lowered IR that a test has written as text."""

import wavesmith.gcn.ops  # noqa: F401 - its rows are for the parser.
from wavesmith.compiler import compile_texts
from wavesmith.lir.passes.remove_dead_nodes import remove_dead_nodes
from wavesmith.lir.passes.uniformity import analyse_uniformity
from wavesmith.lir.text import parse_procedure, print_procedure
from wavesmith.lir.verifier import verify_procedure
from wavesmith.options import check_options

LANE = 'gcn.input | payload={"name": "workitem_id"} flags=PER_LANE'
ARGUMENT = 'gcn.input | payload={"name": "argument"}'


def parsed(text):
    procedure = parse_procedure(text)
    verify_procedure(procedure)
    return procedure


def analysed(text):
    """The procedure with its uses and its uniformity, as most passes need it."""
    procedure = parsed(text)
    remove_dead_nodes(procedure)
    analyse_uniformity(procedure)
    return procedure


def blocks_of(procedure):
    """Verify it, and give the lines of each block's nodes, without their fields."""
    verify_procedure(procedure)
    blocks = []
    for line in print_procedure(procedure).splitlines():
        if line.startswith("block"):
            blocks.append([])
        elif line.startswith(" "):
            blocks[-1].append(line.partition("|")[0].strip())
    return blocks


def observe(text, observer, **options):
    compile_texts([("test.ll", text)], check_options(options)._replace(observer=observer))
