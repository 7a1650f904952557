{ config, lib, ... }:
let
  cfg = config.programs.agent-jail;
in
{
  imports = [ ./options.nix ];

  config = lib.mkIf cfg.enable {
    assertions = [
      {
        assertion = config.security.allowUserNamespaces;
        message = "agent-jail confines its workers in user namespaces; set security.allowUserNamespaces.";
      }
    ];
    boot.kernelModules = [ "fuse" ];
    environment = {
      systemPackages = [ cfg.finalPackage ];
      etc."agent-jail/policy.conf" = lib.mkIf (cfg.settingsText != "") { text = cfg.settingsText; };
    };
  };
}
