# Written by berth env export, format 1.
# Source this in bash or zsh to enter work. berth_deactivate leaves it.
_berth_activate() {
    if command -v berth_deactivate >/dev/null; then berth_deactivate; fi
    if [ -n "${VIRTUAL_ENV-}" ] && [ "$(command -v deactivate)" = deactivate ]; then deactivate; fi
    for _berth_name in PYTHONHOME BERTH_ACTIVE_ENV VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_SHLVL CUDA_HOME CUDA_PATH PATH; do
        eval "_berth_old_$_berth_name=\${$_berth_name+x\$$_berth_name}"
    done
    berth_deactivate() {
        for _berth_name in PYTHONHOME BERTH_ACTIVE_ENV VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_SHLVL CUDA_HOME CUDA_PATH PATH; do
            eval "_berth_value=\$_berth_old_$_berth_name"
            unset "$_berth_name" "_berth_old_$_berth_name"
            if [ -n "$_berth_value" ]; then export "$_berth_name=${_berth_value#x}"; fi
        done
        unset -f berth_deactivate
    }
    unset PYTHONHOME
    export BERTH_ACTIVE_ENV=/pretend/home/.local/share/berth/envs/work
    export VIRTUAL_ENV=/pretend/home/.local/share/berth/envs/work
    unset CONDA_PREFIX
    unset CONDA_DEFAULT_ENV
    unset CONDA_SHLVL
    export CUDA_HOME=/pretend/home/.local/share/berth/envs/work/lib/python3.11/site-packages/nvidia/cu13
    export CUDA_PATH=/pretend/home/.local/share/berth/envs/work/lib/python3.11/site-packages/nvidia/cu13
    export PATH=/pretend/home/.local/share/berth/envs/work/bin"${PATH:+:$PATH}"
}
_berth_activate
