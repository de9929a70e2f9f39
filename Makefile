.PHONY: setup demo demo-arena test lint benchmark

setup:
	@tools/setup

demo: setup
	tools/run python -m tools.demo

demo-arena: setup
	tools/run python -m tools.demo_arena

test: setup
	tools/run python -m pytest

lint: setup
	tools/run ruff check
	tools/run ruff format --check
	tools/run mypy

benchmark: setup
	tools/run pip install --quiet --editable '.[benchmark]'
	tools/run python -m benchmarks
