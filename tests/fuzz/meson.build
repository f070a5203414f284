# scripts/fuzz builds these with libFuzzer. In any other build they replay their corpus, as tests.
fuzzing = get_option('c_args').contains('-fsanitize=fuzzer-no-link')
shared = static_library('fuzz', 'fuzz.c', 'decisions.c', fuzzing ? [] : 'replay.c',
                        dependencies: core)

foreach name : ['splitter', 'grpc', 'routes', 'values', 'annotations', 'inject']
  target = executable('fuzz-' + name, 'fuzz_@0@.c'.format(name), link_whole: shared,
                      dependencies: core, link_args: fuzzing ? '-fsanitize=fuzzer' : [])
  if not fuzzing
    test('corpus-' + name, target, args: meson.current_source_dir() / 'corpus' / name,
         protocol: 'tap', timeout: 120)
  endif
endforeach
