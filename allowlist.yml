# The downstream repos, by level. These names are examples.
# Check an edit with `crcr allowlist check allowlist.yml`; docs/configuration.md has every form.

# Gets events. Its results are stored, and not shown.
L1:
  - newcomer/framework-dsp

# Its results are shown.
L2:
  - open-silicon/framework-riscv: [riscv-oncall]
  - open-silicon/framework-wheels:
      events: [nightly]
      oncalls: [wheels-oncall]

# Gets a check that does not block, on pull requests labelled ciflow/crcr/<device>.
L3:
  npu:
    acme/framework-npu: [npu-oncall]

# Gets a check on every pull request, and a failure blocks the merge.
L4:
  - bigchip/framework-xpu: [xpu-oncall]
