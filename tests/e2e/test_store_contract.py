"""ctest runs the stores' contract test on SQLite. This gives it a PostgreSQL database."""

import subprocess

from harness import BUILD, WAIT_SECONDS


def test_postgresql_keeps_the_stores_contract(postgres):
    program = BUILD / "tests/unit/store/store_contract_test"
    subprocess.run([program, postgres.new_database()], env={}, check=True, timeout=WAIT_SECONDS)
