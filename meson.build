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
curl = dependency('libcurl', version: '>= 7.87', static: static)
uv = dependency(static ? 'libuv-static' : 'libuv', static: static)
yaml = dependency('yaml-0.1', static: static)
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
  input: 'agent/ray/ray.proto', output: ['ray.pb.c', 'ray.pb.h'],
  command: [find_program('nanopb_generator.py', 'nanopb_generator'), '-q',
            '-I', meson.current_source_dir() / 'agent/ray', '-D', '@OUTDIR@', '@PLAINNAME@'])

# The deciding code, and all else that only turns values into values. It does no I/O and reads no
# clock: check-pure fails the build if it calls anything that could.
core_library = static_library(
  'core', wire,
  files(
    'agent/base/error.c', 'agent/base/json.c', 'agent/base/memory.c', 'agent/base/pace.c',
    'agent/base/text.c', 'agent/base/time.c',
    'agent/model/cluster.c', 'agent/model/cordon.c', 'agent/model/pdb.c', 'agent/model/pod.c',
    'agent/model/quantity.c', 'agent/model/ray.c', 'agent/model/revision.c',
    'agent/model/service.c', 'agent/model/table.c', 'agent/model/world.c',
    'agent/model/hook.c',
    'agent/inject/credentials.c', 'agent/inject/head.c', 'agent/inject/inject.c',
    'agent/inject/node.c', 'agent/inject/rbac.c', 'agent/inject/read.c', 'agent/inject/stream.c',
    'agent/inject/target.c', 'agent/inject/worker.c', 'agent/inject/write.c',
    'agent/rollout/budget.c', 'agent/rollout/choose.c', 'agent/rollout/disruption.c',
    'agent/rollout/finish.c', 'agent/rollout/plan.c', 'agent/rollout/planner.c',
    'agent/rollout/record.c', 'agent/rollout/roster.c', 'agent/rollout/settings.c',
    'agent/rollout/surge.c', 'agent/rollout/survey.c',
    'agent/console/head.c', 'agent/console/outlook.c', 'agent/console/render.c',
    'agent/console/report.c', 'agent/console/workers.c',
    'probes/certs.c', 'probes/checks.c', 'probes/health.c', 'probes/readyz.c', 'probes/targets.c',
    'status/addresses.c', 'status/conditions.c', 'status/losses.c', 'status/metrics.c',
    'status/patch.c',
    'agent/kube/parse.c', 'agent/kube/request.c', 'agent/kube/splitter.c',
    'agent/net/frame.c', 'agent/ray/messages.c',
    'agent/sidecar/account.c', 'agent/sidecar/steps.c',
  ),
  dependencies: [jansson, crypto, nanopb, yaml])
core = declare_dependency(link_with: core_library, dependencies: [jansson, crypto, nanopb, yaml],
                          include_directories: include_directories('.'))
purity = custom_target(input: core_library, output: 'core.pure',
                       command: [find_program('scripts/lib/check-pure'), '@INPUT@', '@OUTPUT@'])

runtime = declare_dependency(
  link_with: static_library(
    'runtime',
    files(
      'agent/base/log.c', 'agent/base/system.c',
      'agent/net/grpc.c', 'agent/net/http.c', 'agent/net/server.c',
      'agent/kube/client.c', 'agent/kube/events.c', 'agent/kube/reflector.c',
      'agent/ray/access.c', 'agent/ray/census.c', 'agent/ray/drain.c', 'agent/ray/prober.c',
      'agent/sidecar/announcer.c', 'agent/sidecar/drainer.c', 'agent/sidecar/executor.c',
      'agent/sidecar/reporter.c', 'agent/sidecar/routes.c', 'agent/sidecar/sidecar.c',
      'agent/sidecar/watcher.c',
      'agent/commands/drain.c', 'agent/commands/inject.c', 'agent/commands/install.c',
      'agent/console/console.c', 'agent/console/kubectl.c',
      'agent/commands/replace.c', 'agent/commands/rollout.c', 'agent/commands/status.c',
      'agent/commands/command.c', 'agent/commands/probe.c', 'agent/commands/run.c',
    ),
    dependencies: [core, curl, uv, llhttp]),
  dependencies: [curl, core, uv, llhttp])

raywarden = executable('raywarden', 'agent/main.c', dependencies: runtime, link_depends: purity,
                       pie: not static, c_args: '-fPIE', install: true)
install_symlink('kubectl-raywarden', pointing_to: 'raywarden', install_dir: get_option('bindir'))
install_man('docs/raywarden.1')

if get_option('tests')
  subdir('tests/unit')
  subdir('tests/sim')
  subdir('tests/inject')
  subdir('tests/fuzz')
  subdir('tests/faults')
endif
