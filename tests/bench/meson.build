executable('plan', 'plan.c', dependencies: core, build_by_default: get_option('tests'))
