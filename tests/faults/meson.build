shared_module('shim', 'shim.c', build_by_default: false)
