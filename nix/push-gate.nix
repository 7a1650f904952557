# A NixOS machine on which an ordinary user pushes from the NixOS guest.
module: {
  name = "agent-jail-push-gate";

  nodes.machine =
    { pkgs, ... }:
    {
      imports = [ module ];
      programs.agent-jail = {
        enable = true;
        settings.jail = {
          cpus = 1;
          memory = "1G";
          disk = "1G";
        };
      };
      users.users.alice.isNormalUser = true;
      environment.systemPackages = [
        pkgs.git
        pkgs.jq
      ];
      virtualisation = {
        cores = 2;
        memorySize = 3072;
        diskSize = 4096;
      };
    };

  testScript = ''
    machine.wait_for_unit("multi-user.target")
    machine.succeed("su - alice -c 'jailctl doctor' >&2")
    machine.succeed("su - alice -c 'sh ${../tests/e2e/push-gate} NixOS' >&2")
  '';
}
