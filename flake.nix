{
  description = "Runs a coding agent in a NixOS microVM that sees one worktree";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.05";

  outputs =
    { self, nixpkgs }:
    let
      system = "x86_64-linux";
      pkgs = nixpkgs.legacyPackages.${system};
      packages = self.packages.${system};
      withPackage =
        module:
        { lib, ... }:
        {
          imports = [ module ];
          programs.agent-jail.package = lib.mkDefault packages.default;
        };
    in
    {
      packages.${system} = {
        default = pkgs.callPackage ./nix/package.nix { guestImage = packages.guest; };
        programs = packages.default.override { guestImage = null; };
        guest = pkgs.callPackage ./nix/image.nix {
          nixpkgsSource = nixpkgs.outPath;
          # `jailctl image build` adds this folder to a copy of the flake.
          guestModules = if builtins.pathExists ./own then [ ./own/configuration.nix ] else [ ];
        };
      };

      nixosModules.default = withPackage ./nix/nixos-module.nix;
      homeModules.default = withPackage ./nix/home-module.nix;

      devShells.${system}.default = pkgs.callPackage ./nix/shell.nix { inherit (packages) programs; };

      templates.default = {
        path = ./nix/template;
        description = "A project whose dev shell is entered inside its jail";
      };

      checks.${system} = {
        package = packages.default;
        push-gate = pkgs.testers.runNixOSTest (import ./nix/push-gate.nix self.nixosModules.default);
      };
    };
}
