# Stands in for nixpkgs in test_nix.py: just what nix/image.nix uses, made of this machine's own programs.
{
  outputs = _: { legacyPackages.x86_64-linux = import ./.; };
}
