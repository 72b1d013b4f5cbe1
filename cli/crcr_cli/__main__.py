from crcr_cli.main import app

app(prog_name="crcr")
