# One program, which runs the suite that its argument names.
suites = ['base', 'model', 'revision', 'settings', 'planner', 'move', 'notices', 'canary', 'heal',
          'lease', 'probes', 'status', 'wire', 'loop', 'commands', 'properties', 'unicode',
          'guard', 'hook', 'room', 'upgrade', 'training', 'head', 'retiring', 'forecast']
sources = files('main.c', 'scene.c', 'support.c')
foreach suite : suites
  sources += files('test_@0@.c'.format(suite))
endforeach

unit = executable('unit', sources, dependencies: [core, runtime, dependency('cmocka')])
foreach suite : suites
  test(suite, unit, args: suite, protocol: 'tap', depends: raywarden, timeout: 120,
       env: ['CMOCKA_MESSAGE_OUTPUT=TAP', 'PROGRAM_UNDER_TEST=' + raywarden.full_path()])
endforeach
