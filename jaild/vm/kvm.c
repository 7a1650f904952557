#include "jaild/vm/kvm.h"

#include <cpuid.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>

static bool cpu_can_virtualise(void)
{
    const unsigned intel_vmx = 1U << 5;
    const unsigned amd_svm = 1U << 2;
    unsigned a = 0, b = 0, c = 0, d = 0;
    return (__get_cpuid(1, &a, &b, &c, &d) && (c & intel_vmx)) ||
           (__get_cpuid(0x80000001, &a, &b, &c, &d) && (c & amd_svm));
}

bool kvm_works(GError **error)
{
    /* Some cloud machines offer a /dev/kvm without the hardware, and ordinary kernels hang under it. */
    if (!cpu_can_virtualise())
        return fail(error, "this CPU offers neither VT-x nor AMD-V");
    autofd int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (kvm < 0)
        return fail_errno(error, "/dev/kvm cannot be opened");
    /* This fails while another hypervisor, such as VirtualBox, holds the CPU. */
    autofd int vm = (int)TEMP_FAILURE_RETRY(ioctl(kvm, KVM_CREATE_VM, 0));
    autofd int cpu = vm < 0 ? -1 : ioctl(vm, KVM_CREATE_VCPU, 0);
    return cpu >= 0 || fail_errno(error, "KVM cannot create a virtual machine");
}
