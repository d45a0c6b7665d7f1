# Written by berth env export, format 1.
# Source this in fish to enter work. berth_deactivate leaves it.
function _berth_activate
    functions -q berth_deactivate; and berth_deactivate
    set -q VIRTUAL_ENV; and functions -q deactivate; and deactivate
    for name in PYTHONHOME BERTH_ACTIVE_ENV VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_SHLVL CUDA_HOME CUDA_PATH PATH
        set -q $name; and set -g _berth_old_$name $$name
    end
    function berth_deactivate
        for name in PYTHONHOME BERTH_ACTIVE_ENV VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_SHLVL CUDA_HOME CUDA_PATH PATH
            set -l old _berth_old_$name
            if set -q $old; set -gx $name $$old; set -e $old; else; set -ge $name; end
        end
        functions -e berth_deactivate
    end
    set -ge PYTHONHOME
    set -gx BERTH_ACTIVE_ENV '/pretend/home/.local/share/berth/envs/work'
    set -gx VIRTUAL_ENV '/pretend/home/.local/share/berth/envs/work'
    set -ge CONDA_PREFIX
    set -ge CONDA_DEFAULT_ENV
    set -ge CONDA_SHLVL
    set -gx CUDA_HOME '/pretend/home/.local/share/berth/envs/work/lib/python3.11/site-packages/nvidia/cu13'
    set -gx CUDA_PATH '/pretend/home/.local/share/berth/envs/work/lib/python3.11/site-packages/nvidia/cu13'
    set -gx PATH (string join -n : -- '/pretend/home/.local/share/berth/envs/work/bin' "$PATH" | string collect)
    return 0
end
_berth_activate
