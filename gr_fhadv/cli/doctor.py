import click


@click.command()
def doctor() -> None:
    """Check the install, and say how to mend it."""
    from gr_fhadv.runtime.doctor import examine

    faults = 0
    for finding in examine():
        click.echo(f"{finding.state:7}{finding.subject:12}{finding.text}")
        faults += finding.state == "fault"
    if faults:
        raise click.exceptions.Exit(1)
