from importlib import import_module

import_module("irstore.cli").main()
