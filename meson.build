project('posetk', 'cpp', meson_version: '>=1.2', default_options: ['cpp_std=c++17', 'buildtype=release'])

fs = import('fs')
python = import('python').find_installation(pure: false)
compiler = meson.get_compiler('cpp')
pythran = find_program('pythran')

packages = [
  'toolkit/posetk',
  'plugins/likelihood_boundary/posetk_boundary',
  'plugins/likelihood_edge/posetk_edge',
  'plugins/likelihood_heatmap/posetk_heatmap',
  'plugins/likelihood_hog/posetk_hog',
  'plugins/likelihood_interpart/posetk_interpart',
  'plugins/likelihood_onnx/posetk_onnx',
  'plugins/occlusion_gpr/posetk_occlusion_gpr',
  'plugins/postprocessor_calibration/posetk_calibration',
  'plugins/postprocessor_smoothing/posetk_smoothing',
  'plugins/postprocessor_tracking/posetk_tracking',
  'plugins/prior_anchor_box/posetk_anchor_box',
  'plugins/prior_kinematic/posetk_kinematic',
  'plugins/representation_skeletons/posetk_skeletons',
  'plugins/searcher_combinatorial/posetk_combinatorial',
  'plugins/searcher_imported/posetk_imported',
  'plugins/searcher_tree/posetk_tree',
]
foreach package : packages
  install_subdir(package, install_dir: python.get_install_dir(), install_tag: 'python-runtime',
                 exclude_directories: '__pycache__')
endforeach
install_subdir('configs', install_dir: python.get_install_dir() / 'posetk',
               install_tag: 'python-runtime')

# Each kernel's source, and the package that it is installed into.
kernels = {
  'toolkit/posetk/kernels/histograms.py': 'posetk/kernels',
  'toolkit/posetk/kernels/peaks.py': 'posetk/kernels',
  'toolkit/posetk/kernels/planes.py': 'posetk/kernels',
  'toolkit/posetk/kernels/resampling.py': 'posetk/kernels',
  'plugins/likelihood_boundary/posetk_boundary/sliding_window_kernel.py': 'posetk_boundary',
  'plugins/prior_anchor_box/posetk_anchor_box/bounds_kernel.py': 'posetk_anchor_box',
  'plugins/likelihood_hog/posetk_hog/features_kernel.py': 'posetk_hog',
  'plugins/likelihood_hog/posetk_hog/forest_kernel.py': 'posetk_hog',
  'plugins/searcher_tree/posetk_tree/messages_kernel.py': 'posetk_tree',
}

headers = run_command(
  python, '-c', 'import numpy, pythran; print(numpy.get_include(), pythran.get_include(), sep="\\n")',
  check: true,
).stdout().strip().splitlines()
# Sums may be reordered so that they vectorize; infinities keep their meaning.
flags = ['-DENABLE_PYTHON_MODULE', '-D__PYTHRAN__=3', '-DPYTHRAN_BLAS_NONE']
flags += compiler.get_supported_arguments(
  '-w', '-fno-math-errno', '-fno-trapping-math', '-fno-signed-zeros', '-fassociative-math',
)
foreach directory : headers
  flags += '-I' + directory
endforeach

# posetk.compiled picks one at import, so a wheel does not assume its builder's processor.
variants = {'baseline': get_option('bounds_checks') ? ['-UNDEBUG'] : []}
if host_machine.cpu_family() == 'x86_64' and compiler.has_multi_arguments('-mavx2', '-mfma')
  variants += {'avx2': ['-mavx2', '-mfma']}
endif

foreach source, package : kernels
  foreach variant, extra : variants
    module = fs.stem(source) + '_' + variant
    translated = custom_target(
      input: source, output: module + '.cpp', command: [pythran, '-E', '@INPUT@', '-o', '@OUTPUT@'],
    )
    python.extension_module(module, translated, cpp_args: flags + extra, subdir: package, install: true)
  endforeach
endforeach
