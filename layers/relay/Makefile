# `sam build` runs this. SAM's own builder ships no bytecode, which makes a cold start several times slower.
# Not called PYTHON: `make PYTHON=python3.11 deploy` would hand that down, and build a layer that Lambda cannot load.
RUNTIME := python3.13
UV ?= $(shell command -v uv)
TARGET := $(ARTIFACTS_DIR)/python

ifeq ($(UV),)
INSTALL := $(RUNTIME) -m pip install --no-compile --platform manylinux2014_x86_64 --platform manylinux_2_28_x86_64 \
	--platform manylinux_2_34_x86_64
else
INSTALL := $(UV) pip install --python "$$($(RUNTIME) -c 'import sys; print(sys.executable)')" \
	--python-platform x86_64-manylinux_2_34
endif

build-RelayLayer:
	$(INSTALL) --quiet --only-binary :all: --require-hashes --requirement requirements.txt --target "$(TARGET)"
	cp -R crcr "$(TARGET)/"
	rm -rf "$(TARGET)/bin"
	$(RUNTIME) -m compileall -q -f -j 0 --invalidation-mode unchecked-hash -s "$(ARTIFACTS_DIR)" -p /opt "$(TARGET)"
