project('raywarden', 'c', version: '0.1.0', meson_version: '>= 1.0',
        default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'])

cc = meson.get_compiler('c')
static = get_option('static')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DOPENSSL_API_COMPAT=10101',
  cc.get_supported_arguments(
    '-Wconversion', '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
    '-Wno-missing-field-initializers', # a struct's later fields start as zero throughout
    '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection',
    '-mno-outline-atomics', # on arm64 they are calls, which check-pure would refuse
    '-ffunction-sections', '-fdata-sections'),
  language: 'c')
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,--gc-sections', language: 'c')
if static
  # Unpacked, OpenSSL's relocations alone are half a MiB that every start reads into memory.
  add_project_link_arguments(
    '-static-pie', cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'), language: 'c')
endif

configure_file(output: 'version.h',
               configuration: {'RAYWARDEN_VERSION': '"@0@"'.format(meson.project_version())})

jansson = dependency('jansson', version: '>= 2.14', static: static)
crypto = dependency('libcrypto', static: static)
curl = dependency('libcurl', version: '>= 8.14', static: static, required: false)
assert(curl.found(), 'libcurl 8.14 or later is needed; on Debian 12, set up a new build folder ' +
                     'with -Dpkg_config_path="$(scripts/lib/static-curl)"')
uv = dependency(static ? 'libuv-static' : 'libuv', static: static)
yaml = dependency('yaml-0.1', static: static)
utf8proc = dependency('libutf8proc', static: static)
nanopb = cc.find_library('protobuf-nanopb', static: true)

llhttp = dependency('libllhttp', static: static, required: false)
if not llhttp.found() # Debian 12 has only its sources, in node-llhttp
  llhttp_headers = include_directories('/usr/share/include/llhttp', is_system: true)
  llhttp = declare_dependency(
    include_directories: llhttp_headers,
    link_with: static_library(
      'llhttp', '/usr/share/llhttp/api.c', '/usr/share/llhttp/http.c', '/usr/share/llhttp/llhttp.c',
      include_directories: llhttp_headers, c_args: '-w'))
endif

wire = custom_target(
  input: 'agent/wire/ray.proto', output: ['ray.pb.c', 'ray.pb.h'],
  command: [find_program('nanopb_generator.py', 'nanopb_generator'), '-q',
            '-I', meson.current_source_dir() / 'agent/wire', '-D', '@OUTDIR@', '@PLAINNAME@'])

subdir('agent/mover')

# Each folder is a layer. Its meson.build says whether it is pure, which is to do no I/O and read no
# clock, and which other folders it may include. The program is not linked unless both are true.
layers = []
foreach folder : ['agent/base', 'agent/model', 'agent/wire', 'agent/inject', 'probes',
                  'agent/work', 'agent/drain', 'agent/depart', 'agent/group', 'agent/apply',
                  'status', 'agent/cluster', 'agent/view',
                  'agent/io', 'agent/kube', 'agent/ray', 'agent/controller', 'agent/cli']
  subdir(folder)
endforeach

pure_sources = []
io_sources = []
checks = []
foreach layer : layers
  if layer['pure']
    pure_sources += layer['sources']
  else
    io_sources += layer['sources']
  endif
  checks += custom_target(
    output: layer['folder'].underscorify() + '.includes', build_always_stale: true,
    command: [find_program('scripts/lib/check-includes'), '@OUTPUT@', layer['folder'],
              layer['includes']])
endforeach

core_needs = [jansson, crypto, nanopb, utf8proc, yaml]
core_library = static_library('core', wire, pure_sources, dependencies: core_needs)
core = declare_dependency(link_with: core_library, dependencies: core_needs,
                          include_directories: include_directories('.'))
checks += custom_target(input: core_library, output: 'core.pure',
                        command: [find_program('scripts/lib/check-pure'), '@INPUT@', '@OUTPUT@'])

runtime_library = static_library('runtime', mover_package, io_sources,
                                 dependencies: [core, curl, uv, llhttp])
runtime = declare_dependency(link_with: runtime_library, dependencies: [curl, core, uv, llhttp])
checks += custom_target(input: [core_library, runtime_library], output: 'circles',
                        command: [find_program('scripts/lib/check-circles'), '@OUTPUT@', '@INPUT@'])

commit = vcs_tag(input: 'agent/cli/commit.h.in', output: 'commit.h',
                 command: meson.current_source_dir() / 'scripts/lib/commit')
raywarden = executable('raywarden', 'agent/cli/main.c', commit, dependencies: runtime,
                       link_depends: checks, pie: not static, c_args: '-fPIE', install: true)
install_symlink('kubectl-raywarden', pointing_to: 'raywarden', install_dir: get_option('bindir'))

manual = find_program('scripts/lib/manual')
if meson.can_run_host_binaries()
  custom_target(output: 'raywarden.1', command: [manual, 'man', raywarden], capture: true,
                install: true, install_dir: get_option('mandir') / 'man1')
endif

subdir('tests/bench')
if get_option('tests')
  test('manual', manual, args: ['check', raywarden, files('docs/reference.md')])
  subdir('tests/unit')
  subdir('tests/sim')
  subdir('tests/inject')
  subdir('tests/fuzz')
  subdir('tests/faults')
endif
