/* The kinds of fault. An id is a promise: it is never renamed or given another meaning. */
#ifndef BERTH_DIAGNOSE_FAULTS_H
#define BERTH_DIAGNOSE_FAULTS_H

#include <stdbool.h>

/* Bottom up: a fault in one layer may be the cause of faults in those after it. */
enum layer {
    LAYER_HARDWARE,
    LAYER_MODULE,
    LAYER_NODES,
    LAYER_CONTAINER,
    LAYER_LIBRARIES,
    LAYER_VARIABLES,
    LAYER_PROBE,
    LAYER_PROGRAM,
    LAYER_COUNT,
};

/* X(NAME, id, layer, what it means, what to do) */
/* clang-format off */
#define FAULTS(X) \
    X(NO_GPU, "no-gpu", HARDWARE, "There is no NVIDIA GPU on this machine.", "On a login node, check against a compute node with --machine, or with --driver and --gpu.") \
    X(GPU_LOST, "gpu-lost", HARDWARE, "The card fell off the bus.", "Reboot. If it happens again, look at its cooling, power and firmware.") \
    X(GPU_BUSY, "gpu-busy", HARDWARE, "The card is in exclusive mode and taken, or has users that cannot be seen from here.", "See who has it with `berth status`, and let `berth run` pick another.") \
    X(DRIVER_NOT_INSTALLED, "driver-not-installed", MODULE, "A GPU is on the bus, or a program needs the driver, and no driver is on the disk.", "Take the steps that `berth driver plan` prints, and reboot.") \
    X(KERNEL_MODULE_NOT_LOADED, "kernel-module-not-loaded", MODULE, "The kernel module is not built, not signed or forbidden, or another driver owns the card.", "Build it for the running kernel, enrol its key, or remove what forbids it.") \
    X(KERNEL_MODULE_FLAVOUR, "kernel-module-flavour", MODULE, "The module cannot drive this card: Blackwell needs the open one, and older cards the proprietary one, of a branch that still has them.", "Install the driver that berth driver plan names, and reboot.") \
    X(DRIVER_VERSION_SKEW, "driver-version-skew", MODULE, "The loaded kernel module and the driver's libraries differ in version.", "Reboot after a driver upgrade. If the module on disk is still the old one, repair the packages first.") \
    X(FABRIC_MANAGER_DOWN, "fabric-manager-down", MODULE, "The machine has NVSwitches, and Fabric Manager is not running.", "Install Fabric Manager in the driver's version, and start it.") \
    X(UVM_UNUSABLE, "uvm-unusable", NODES, "nvidia-smi works but CUDA cannot start: the UVM module or its node is missing, misnumbered or stuck.", "Load or reload nvidia_uvm.") \
    X(DEVICE_ACCESS_DENIED, "device-access-denied", NODES, "Group permissions or the device cgroup refuse the GPU's device nodes.", "Join the nodes' group, or start the container again.") \
    X(GPU_NOT_PASSED, "gpu-not-passed", CONTAINER, "The container or service has no GPU device nodes.", "Start it with the GPU: --gpus all for Docker, --nv for Apptainer.") \
    X(SHM_TOO_SMALL, "shm-too-small", CONTAINER, "/dev/shm is too small for NCCL and for data loader workers.", "Start the container with --shm-size=8g.") \
    X(SLURM_GPU_REQUEST, "slurm-gpu-request", CONTAINER, "The SLURM job asked for no GPU, or asked in a form that the site refuses.", "Ask for one, as a rule with --gres=gpu:1.") \
    X(GLIBC_MIXED, "glibc-mixed", LIBRARIES, "A private glibc is found by the system's loader, which it does not match.", "Take its folder off LD_LIBRARY_PATH.") \
    X(DRIVER_LIB_NOT_ON_PATH, "driver-lib-not-on-path", LIBRARIES, "The driver's libraries are on the disk, where the loader does not look.", "`berth run` mends this. With root, add their folder to /etc/ld.so.conf.d and run ldconfig.") \
    X(WRONG_LIBCUDA, "wrong-libcuda", LIBRARIES, "A stub, compat, empty or (on WSL2) native libcuda loads in place of the host's driver.", "`berth run` mends this. For good, take that copy out of the loader's way.") \
    X(DRIVER_LIBS_INCOMPLETE, "driver-libs-incomplete", LIBRARIES, "libcuda, NVML or the driver's JIT libraries are not installed or were not mounted.", "Start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility and a current container toolkit.") \
    X(VISIBLE_DEVICES_MASK, "visible-devices-mask", VARIABLES, "CUDA_VISIBLE_DEVICES hides every GPU.", "Unset it, or name cards that exist.") \
    X(DEVICE_INDEX_CONFUSION, "device-index-confusion", VARIABLES, "CUDA, nvidia-smi, /dev and SLURM number the GPUs differently.", "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, and count from 0 inside a container or job.") \
    X(UUID_OR_MIG_UNSUPPORTED, "uuid-or-mig-unsupported", VARIABLES, "The program or the driver cannot handle a UUID in the mask, or several MIG slices.", "Name whole cards by number, and one slice to a process.") \
    X(CUDA_VARIABLE_INVALID, "cuda-variable-invalid", VARIABLES, "A CUDA_* variable other than the mask stops the driver or its JIT compiler.", "Unset it.") \
    X(ADDRESS_SPACE_LIMIT, "address-space-limit", VARIABLES, "`ulimit -v` leaves the driver too few addresses.", "Lift the limit: CUDA reserves far more addresses than it uses memory.") \
    X(DRIVER_HUNG, "driver-hung", PROBE, "The driver does not answer within the time limit.", "Look for Xid errors in the kernel's log. A reboot is usually needed.") \
    X(DRIVER_FAILED, "driver-failed", PROBE, "The driver refuses or crashes, and nothing that berth can see explains it.", "Read the kernel's log.") \
    X(FILE_DAMAGED, "file-damaged", PROGRAM, "A program, library or archive is cut short, corrupt or for another processor.", "Fetch or build it again, for this machine.") \
    X(LIBRARY_MISSING, "library-missing", PROGRAM, "A needed library that is not CUDA's, or an interpreter, is not to be found.", "Install the package that has it.") \
    X(LIB_NOT_ON_PATH, "lib-not-on-path", PROGRAM, "A library is installed where nothing searches.", "`berth run` mends this.") \
    X(CUDA_LIB_VERSION_ABSENT, "cuda-lib-version-absent", PROGRAM, "The version of CUDA or cuDNN that the program needs is not installed.", "Install that version, or a build of the program for the one you have. Never link one version under another's name.") \
    X(LIB_SHADOWED, "lib-shadowed", PROGRAM, "Another copy of a library loads first, and lacks what the program needs.", "`berth run` mends this. For good, take the other copy off LD_LIBRARY_PATH.") \
    X(UNVERSIONED_SO_MISSING, "unversioned-so-missing", PROGRAM, "libcuda.so or libnvrtc.so is asked for by its bare name, and only the versioned file exists.", "`berth run` mends this.") \
    X(ENV_NOT_INHERITED, "env-not-inherited", PROGRAM, "A variable that the shell has, or seems to have, does not reach the notebook or job.", "Export it, or put it in the kernel's kernel.json or in the batch script.") \
    X(RESTART_NEEDED, "restart-needed", PROGRAM, "A running process has a fault that only a new start can cure, such as a wrong library that is already loaded.", "Restart it under `berth run`, or call berth.setup() before anything uses the GPU.") \
    X(GLIBC_TOO_OLD, "glibc-too-old", PROGRAM, "A library needs a newer glibc than the system has.", "Use an older build, build it here, or use a container. Never put another glibc on LD_LIBRARY_PATH.") \
    X(LIBSTDCXX_TOO_OLD, "libstdcxx-too-old", PROGRAM, "An old libstdc++ loads first.", "`berth run` mends this where a newer one is installed.") \
    X(ABI_MISMATCH, "abi-mismatch", PROGRAM, "A symbol is undefined: the file was built against another version of a library, such as torch.", "Build it again against the installed version, or install the wheel that matches.") \
    X(EXECSTACK_REFUSED, "execstack-refused", PROGRAM, "glibc 2.41 and later will not open a library that asks for an executable stack.", "Upgrade the package, or clear the flag with `patchelf --clear-execstack`.") \
    X(NOEXEC_MOUNT, "noexec-mount", PROGRAM, "Libraries lie on, or are unpacked to, a mount that forbids running code.", "Move them, or set TMPDIR to another folder.") \
    X(WHEEL_CLOBBER, "wheel-clobber", PROGRAM, "A package's installed files are not the ones that it recorded.", "Uninstall every package that claims the files, then install the one you want.") \
    X(CPU_ONLY_BUILD, "cpu-only-build", PROGRAM, "The framework was built without CUDA.", "Install its CUDA build.") \
    X(CUDNN_TOO_OLD, "cudnn-too-old", PROGRAM, "cuDNN has the right major version and an older minor than the framework was built with.", "Upgrade cuDNN, or take the old copy out of the loader's way.") \
    X(DRIVER_TOO_OLD, "driver-too-old", PROGRAM, "The program's CUDA is newer than the driver can run.", "Use a build for the driver's CUDA, a compat driver on a data-centre card, or a newer driver.") \
    X(ARCH_NOT_IN_BINARY, "arch-not-in-binary", PROGRAM, "No cubin or PTX in the program fits the card.", "Use or make a build for the card's compute capability.") \
    X(PTX_TOO_NEW, "ptx-too-new", PROGRAM, "Only PTX fits the card, and it is newer than the driver can compile.", "Build a cubin for the card, or upgrade the driver.") \
    X(FATBIN_COMPRESSION_TOO_NEW, "fatbin-compression-too-new", PROGRAM, "The GPU code is compressed in a way that the driver cannot unpack.", "Build with nvcc's --no-compress, or upgrade to driver 550 or later.") \
    X(JIT_TOOLCHAIN_MISSING, "jit-toolchain-missing", PROGRAM, "A framework that compiles at run time lacks libdevice, ptxas, a C compiler or Python.h.", "Install the missing part.") \
    X(TOOLCHAIN_MISMATCH, "toolchain-mismatch", PROGRAM, "nvcc, ptxas or gcc is of the wrong version for what is being compiled.", "Use an nvcc of the framework's CUDA major, and a gcc that it supports.") \
    X(PASSWORD_IN_FILE, "password-in-file", PROGRAM, "A shell start-up file holds a password or token.", "Move it to a file that only you can read, such as ~/.netrc, and change it if the file was ever shared.") \
    X(SLURM_LOG_PATH, "slurm-log-path", PROGRAM, "The folder of the SLURM job's log is missing or not writable, so the job fails with no log.", "Make the folder before you submit: a mkdir in the script comes too late.") \
    X(SLURM_SCRIPT_SYNTAX, "slurm-script-syntax", PROGRAM, "The batch script has DOS line ends, or directives that sbatch ignores.", "Remove the carriage returns, and put every #SBATCH line before the first command.") \
    X(SLURM_REQUEST_IMPOSSIBLE, "slurm-request-impossible", PROGRAM, "No node or limit of the cluster can ever meet the request.", "Compare it with `sinfo -o '%P %G %m %l'`.") \
    X(SLURM_REQUEST_REFUSED, "slurm-request-refused", PROGRAM, "The cluster does not take the job's account, QOS or reservation, or a rule of the site forbids the job.", "Read sbatch's own words. `sacctmgr show associations user=$USER` lists your accounts and QOS.") \
    X(SLURM_WORKING_FOLDER, "slurm-working-folder", PROGRAM, "A folder that the job changes to is missing, so it goes on in another.", "Correct the path, which counts from the folder in which you submit.") \
    X(SLURM_UNAVAILABLE, "slurm-unavailable", PROGRAM, "SLURM has no configuration here, or its controller does not answer.", "Submit from a login node. `scontrol ping` says whether the controller is up.") \
    X(MODULE_MISSING, "module-missing", PROGRAM, "A module that the job loads does not exist or will not load, and the job goes on without it.", "`module avail` lists those that there are.") \
    X(COMMAND_MISSING, "command-missing", PROGRAM, "A program or file that the batch script names is not there, or cannot be run.", "Correct its path, or load the module or environment that has it first.")
/* clang-format on */

enum fault {
#define X(name, id, layer, meaning, advice) FAULT_##name,
    FAULTS(X)
#undef X
    FAULT_COUNT,
};

struct fault_kind {
    const char *id;
    enum layer layer;
    const char *meaning, *advice;
};
extern const struct fault_kind fault_kinds[FAULT_COUNT];

/* FAULT_COUNT where there is none. */
enum fault fault_named(const char *id);

#endif
