"""`pcsdk ask`"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pcsdk.abacus.questions import ask, read_question
from pcsdk.cli.options import add_any_model_options, open_any_counter
from pcsdk.cli.outputs import say
from pcsdk.io.pictures import read_picture


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("picture", type=Path)
    parser.add_argument("questions", nargs="+", metavar="QUESTION", help='such as "more bolts than washers?"')
    parser.add_argument("--json", action="store_true", help="print one JSON object a question")
    add_any_model_options(parser)


def run(arguments: Namespace) -> None:
    frame = read_picture(arguments.picture)
    for question in arguments.questions:  # fail now, not after the model has loaded
        read_question(question)
    with open_any_counter(arguments) as counter:
        for question in arguments.questions:
            answer = ask(counter, frame, question)
            fields = {"question": question, "answer": answer.value, "counts": answer.counts, "trusted": answer.trusted}
            doubt = "" if answer.trusted else "\n  check this answer: a count is in doubt."
            say(json.dumps(fields) if arguments.json else f"{answer}{doubt}")
