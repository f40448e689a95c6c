package traffic

import (
	"net/netip"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// PlatformTag returns the tag, such as AzurePlatformDNS, of the platform service at a destination, or "" if none.
func PlatformTag(address netip.Addr, port uint16) string {
	for _, s := range platformServices {
		if s.address.IsValid() && s.address == address && (s.port == 0 || s.port == port) {
			return s.tag
		}
	}
	return ""
}

// PlatformEnds returns the addresses and ports of the platform services that [PlatformTag] recognizes.
func PlatformEnds() (addresses []nsg.Addresses, ports []nsg.Ports) {
	for _, s := range platformServices {
		if s.address.IsValid() {
			addresses = append(addresses, nsg.ParseAddresses(s.address.String()))
			ports = append(ports, nsg.PortsOf(nsg.PortRange{First: s.port, Last: s.port}))
		}
	}
	return addresses, ports
}
