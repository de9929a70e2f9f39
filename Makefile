.PHONY: setup demo demo-arena test test-humble lint benchmark

setup:
	@tools/setup

demo: setup
	tools/run python -m tools.demo

demo-arena: setup
	tools/run python -m tools.demo_arena

# Two processes keep two cores busy. BLAS threads on top of that only fight them.
test: setup
	OPENBLAS_NUM_THREADS=1 tools/run python -m pytest --numprocesses 2 --dist worksteal

# All but the nodes, on the Python and the libraries of ROS 2 Humble.
PYTHON310 ?= python3.10
test-humble:
	$(PYTHON310) -m venv --clear out/humble
	touch out/COLCON_IGNORE
	out/humble/bin/pip install --quiet --editable '.[plaza]' --requirement tools/humble.txt
	out/humble/bin/python -m pytest --ignore test/nodes

lint: setup
	tools/run ruff check
	tools/run ruff format --check
	tools/run mypy

benchmark: setup
	tools/run pip install --quiet --editable '.[benchmark]'
	tools/run python -m benchmarks
