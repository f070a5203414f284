# What the command prints is tested in tests/e2e. These need its insides, or the sanitizers.
test('inject', executable('inject', 'test_inject.c', dependencies: [core, dependency('cmocka')]),
     protocol: 'tap', env: ['CMOCKA_MESSAGE_OUTPUT=TAP'], timeout: 300)
