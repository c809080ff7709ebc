"""How far apart two domains are, and whether weights can close the gap."""
