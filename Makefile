.PHONY: setup demo test lint benchmark

setup:
	@tools/setup

demo: setup
	tools/run python -m tools.demo

test: setup
	tools/run python -m pytest

lint: setup
	tools/run ruff check
	tools/run ruff format --check
	tools/run mypy

benchmark: setup
	tools/run python -m benchmarks
