"""`offbeat demo`."""

from offbeat.cli.options import ReportOption
from offbeat.cli.outputs import check_outputs, written
from offbeat.cli.terminal import note, say
from offbeat.cli.working import working


def command(report: ReportOption = None) -> None:
    """Run a built-in example, start to finish.

    It judges a real series and a generated one, with nothing configured, and writes no file unless asked.
    """
    from offbeat import demo, detect
    from offbeat.cli.results import print_result

    check_outputs([report], [])
    with working():
        river, service = detect(demo.nile()), detect(demo.requests())
    planted = ", ".join(f"{incident.label} ({incident.start:%b} {incident.start.day})" for incident in demo.PLANTED)
    examples = [
        ("The Nile's yearly flow at Aswan", f"Real data ({demo.CREDIT}).", river),
        ("A service's requests per second", f"Generated data. Planted in it: {planted}.", service),
    ]
    if report:
        from offbeat.report.document import write_examples

        write_examples(report, "Two series, nothing configured", examples[::-1])
    for heading, source, result in examples:
        say(heading, "bold underline")
        say(source)
        say()
        print_result(result)
        note(*result.notes)
        say()
    say("Now try your own data: offbeat detect FILE --report report.html")
    note(*written(report))
