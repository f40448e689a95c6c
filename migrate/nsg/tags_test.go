package nsg

import (
	"slices"
	"testing"
)

func TestZoneOf(t *testing.T) {
	network := ParseAddresses("10.1.0.0/16", "198.51.100.0/24")
	for prefix, want := range map[string]Zone{
		"168.63.129.16":  ZoneHost,
		"168.63.129.17":  ZonePublic,
		"168.63.0.0/16":  ZoneUnknown,
		"10.1.2.0/24":    ZoneNetwork,
		"198.51.100.7":   ZoneNetwork,
		"10.0.0.0/8":     ZonePrivate,
		"fd00::1":        ZonePrivate,
		"2001:db8::/32":  ZonePublic,
		"100.64.0.1":     ZoneUnknown,
		"169.254.169.25": ZoneUnknown,
	} {
		if got := ZoneOf(ParseAddresses(prefix).Ranges()[0], network); got != want {
			t.Errorf("%s is in zone %d, want %d", prefix, got, want)
		}
	}
}

func TestTagsHolding(t *testing.T) {
	for tag, want := range map[string][]string{
		"AzureLoadBalancer":     {"AzureLoadBalancer", "Internet", "VirtualNetwork"},
		"GatewayManager":        {"AzureCloud", "GatewayManager", "Internet"},
		"azurecloud.westeurope": {"AzureCloud", "azurecloud.westeurope", "Internet"},
		"INTERNET":              {"Internet"},
		"Storage":               {"Storage"},
	} {
		if got := TagsHolding(tag); !slices.Equal(got, want) {
			t.Errorf("%s is held by %v, want %v", tag, got, want)
		}
	}
}
