keep:
  - glob: office-*
    reason: the network team's VPN
legacy:
  - glob: ftp
    groups: [shop-web]
    reason: the FTP server is gone
