//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

const (
	rulesInEach    = 20
	declaredInEach = 18
)

// estateShape is one way to write an export and a state for the same number of rules.
type estateShape struct {
	// full gives each rule its id and etag, each NSG its default rules, and the state a copy
	// of every live rule, as Azure and Terraform do. Otherwise both files are compact.
	full         bool
	defaultRules string
}

func fullShape(b *testing.B) estateShape {
	c := newCloud(b, armsim.Options{})
	c.workspace("upgraded")
	demo, _ := c.Get(demoGroupID)
	pattern := regexp.MustCompile(`"defaultSecurityRules":\[.*?"DenyAllOutBound".*?\}\}\]`)
	return estateShape{full: true, defaultRules: "," + pattern.FindString(string(demo))}
}

func estateGroupID(g int) string {
	return strings.Replace(demoGroupID, "demo-1a2b3c4d", fmt.Sprint("group", g), 1)
}

// estateMatch returns a rule's random port and source. The first undeclared rule repeats rule 0.
func estateMatch(g, r int) (port int, source string) {
	if r == declaredInEach {
		r = 0
	}
	random := rand.New(rand.NewPCG(uint64(g), uint64(r)))
	return 1 + random.IntN(65535), fmt.Sprintf("10.%d.%d.0/24", random.IntN(256), random.IntN(256))
}

// liveGroup is an NSG as ARM sends it.
func (s estateShape) liveGroup(g int) string {
	rules := make([]string, rulesInEach)
	for r := range rules {
		port, source := estateMatch(g, r)
		identity := fmt.Sprintf(`"name":"rule%[2]d","id":"%[1]s/securityRules/rule%[2]d"`, estateGroupID(g), r)
		unused := ""
		if s.full {
			identity += `,"etag":"W/\"2784216a-e3d4-415c-a6f2-3cc4bbdda4d5\"","type":"Microsoft.Network/networkSecurityGroups/securityRules"`
			unused = `,"sourcePortRanges":[],"destinationPortRanges":[],"sourceAddressPrefixes":[],"destinationAddressPrefixes":[]`
		}
		rules[r] = fmt.Sprintf(`{%s,"properties":{"protocol":"Tcp","sourcePortRange":"*","destinationPortRange":"%d","sourceAddressPrefix":%q,`+
			`"destinationAddressPrefix":"*","access":"Allow","priority":%d,"direction":"Inbound","provisioningState":"Succeeded"%s}}`, identity, port, source, 100+r, unused)
	}
	return fmt.Sprintf(`{"id":%q,"location":"westeurope","properties":{"securityRules":[%s]%s}}`,
		estateGroupID(g), strings.Join(rules, ","), s.defaultRules)
}

func (s estateShape) stateFields(g, r int) string {
	port, source := estateMatch(g, r)
	fields := fmt.Sprintf(`"name":"rule%d","access":"Allow","description":"","direction":"Inbound","priority":%d,"protocol":"Tcp",`+
		`"destination_address_prefix":"*","destination_port_range":"%d","source_address_prefix":%q,"source_port_range":"*"`, r, 100+r, port, source)
	if s.full {
		fields += `,"destination_address_prefixes":[],"destination_application_security_group_ids":[],"destination_port_ranges":[],` +
			`"source_address_prefixes":[],"source_application_security_group_ids":[],"source_port_ranges":[]`
	}
	return fields
}

// stateResources are an NSG and its standalone rules.
func (s estateShape) stateResources(g int) string {
	var mirror, instances []string
	for r := range rulesInEach {
		if s.full {
			mirror = append(mirror, "{"+s.stateFields(g, r)+"}")
		}
		instances = append(instances, fmt.Sprintf(`{"index_key":%[1]d,"schema_version":0,"attributes":{"id":"%[2]s/securityRules/rule%[1]d",`+
			`"resource_group_name":"demo-rg","network_security_group_name":"group%[3]d",%[4]s},"sensitive_attributes":[]}`, r, estateGroupID(g), g, s.stateFields(g, r)))
	}
	return fmt.Sprintf(`{"mode":"managed","type":"azurerm_network_security_group","name":"g%[1]d","instances":[{"attributes":`+
		`{"id":%[2]q,"name":"group%[1]d","resource_group_name":"demo-rg","security_rule":[%[3]s]}}]},`+
		`{"mode":"managed","type":"azurerm_network_security_rule","name":"g%[1]d","instances":[%[4]s]}`,
		g, estateGroupID(g), strings.Join(mirror, ","), strings.Join(instances[:declaredInEach], ","))
}

// write returns a folder with nsgs.json and terraform.tfstate.
func (s estateShape) write(b *testing.B, groups int) string {
	dir := b.TempDir()
	writeList := func(name, opening string, element func(g int) string) {
		create(b, filepath.Join(dir, name), func(w *bufio.Writer) {
			fmt.Fprint(w, opening, element(0))
			for g := 1; g < groups; g++ {
				fmt.Fprint(w, ",", element(g))
			}
			fmt.Fprint(w, "]}")
		})
	}
	writeList("nsgs.json", `{"value":[`, s.liveGroup)
	writeList("terraform.tfstate", `{"version":4,"terraform_version":"1.11.5","serial":1,"lineage":"x","resources":[`, s.stateResources)
	return dir
}

func auditEstate(c *cloud, dir, format string) *command {
	return c.nsgtidy(dir, "audit", "--from", "nsgs.json", "--terraform", "terraform.tfstate", "-o", format)
}

// BenchmarkBesideJQ holds a whole audit against jq, which only parses the same two files.
func BenchmarkBesideJQ(b *testing.B) {
	c := newCloud(b, armsim.Options{})
	c.nsgtidy("", "--version").exits(0)
	for _, name := range []string{"compact", "full"} {
		b.Run(name, func(b *testing.B) {
			var shape estateShape
			if name == "full" {
				shape = fullShape(b)
			}
			dir := shape.write(b, 5000)
			for _, format := range []string{"json", "html"} {
				b.Run(format, func(b *testing.B) {
					measure(b, 2, func() *command { return auditEstate(c, dir, format) })
				})
			}
			b.Run("jq", func(b *testing.B) {
				jq := tooltest.OnPath(b, "jq")
				measure(b, 0, func() *command { return c.command(dir, jq, "empty", "nsgs.json", "terraform.tfstate") })
			})
		})
	}
}

func BenchmarkEstate(b *testing.B) {
	shape := fullShape(b)
	for _, groups := range []int{5000, 50000} {
		b.Run("files/"+strconv.Itoa(groups), func(b *testing.B) {
			c := newCloud(b, armsim.Options{})
			dir := shape.write(b, groups)
			measure(b, 2, func() *command { return auditEstate(c, dir, "text") })
		})
	}
	b.Run("simulator/5000", func(b *testing.B) {
		c := newCloud(b, armsim.Options{PageSize: 500})
		dir := shape.write(b, 5000)
		for g := range 5000 {
			c.put(shape.liveGroup(g))
		}
		measure(b, 2, func() *command { return c.nsgtidy(dir, "audit", "--terraform", "terraform.tfstate") })
		b.ReportMetric(float64(len(c.armRequests()))/float64(b.N), "requests/op")
	})
}
