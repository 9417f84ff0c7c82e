"""The process behind the `irstore` command."""

import gc
from importlib import import_module


def main() -> None:
    gc.set_threshold(1_000_000)  # a command is short, and looking for cycles would take a tenth of it
    bytes(31 << 20)  # once it has freed a block this big, glibc reuses big blocks, and so spares their page faults
    try:
        import_module("irstore.cli").main()
    finally:
        gc.freeze()  # or Python looks for them on its way out


if __name__ == "__main__":
    main()
