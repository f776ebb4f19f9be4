package eval

import (
	"errors"
	"math/big"
	"net"
	"regexp"
	"strings"
	"sync"

	"github.com/apparentlymart/go-cidr/cidr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/gocty"
)

var leadingZeros = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b0+(\w)`) })

// parseNetwork reads a prefix, or an address as a prefix that holds only itself.
// Unlike Go, the tools take a number with leading zeros.
func parseNetwork(text cty.Value, allowAddress bool) (*net.IPNet, error) {
	plain := leadingZeros().ReplaceAllString(text.AsString(), "$1")
	if allowAddress && !strings.Contains(plain, "/") {
		if strings.Contains(plain, ":") {
			plain += "/128"
		} else {
			plain += "/32"
		}
	}
	_, network, err := net.ParseCIDR(plain)
	return network, err
}

// networkFunction returns a function whose first argument is a prefix.
func networkFunction(impl func(*net.IPNet, []cty.Value) (cty.Value, error), more ...cty.Type) function.Function {
	return newFunction(func(args []cty.Value) (cty.Value, error) {
		network, err := parseNetwork(args[0], false)
		if err != nil {
			return cty.NilVal, err
		}
		return impl(network, args[1:])
	}, append([]cty.Type{cty.String}, more...)...)
}

func cidrHost(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	var number *big.Int
	if err := gocty.FromCtyValue(args[0], &number); err != nil {
		return cty.NilVal, err
	}
	host, err := cidr.HostBig(network, number)
	return cty.StringVal(host.String()), err
}

func cidrNetmask(network *net.IPNet, _ []cty.Value) (cty.Value, error) {
	if network.IP.To4() == nil {
		return cty.NilVal, errors.New("only an IPv4 prefix has a netmask")
	}
	return cty.StringVal(net.IP(network.Mask).String()), nil
}

func cidrSubnet(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	var newBits int
	var number *big.Int
	if err := errors.Join(gocty.FromCtyValue(args[0], &newBits), gocty.FromCtyValue(args[1], &number)); err != nil {
		return cty.NilVal, err
	}
	subnet, err := cidr.SubnetBig(network, newBits, number)
	return cty.StringVal(subnet.String()), err
}

func cidrContains(network *net.IPNet, args []cty.Value) (cty.Value, error) {
	inner, err := parseNetwork(args[0], true)
	if err != nil {
		return cty.NilVal, err
	}
	if len(inner.IP) != len(network.IP) {
		return cty.NilVal, errors.New("one address is IPv4 and the other IPv6")
	}
	first, last := cidr.AddressRange(inner)
	return cty.BoolVal(network.Contains(first) && network.Contains(last)), nil
}

// cidrSubnets lays subnets of the given sizes one after another.
func cidrSubnets() function.Function {
	spec := newSpec(func(args []cty.Value) (cty.Value, error) {
		network, err := parseNetwork(args[0], false)
		if err != nil || len(args) == 1 {
			return cty.ListValEmpty(cty.String), err
		}
		length, most := network.Mask.Size()
		var subnets []cty.Value
		var previous *net.IPNet
		for _, arg := range args[1:] {
			var newBits int
			if err := gocty.FromCtyValue(arg, &newBits); err != nil || newBits < 1 || length+newBits > most {
				return cty.NilVal, errors.New("the prefix cannot be extended by that many bits")
			}
			subnet, wrapped := &net.IPNet{IP: network.IP, Mask: net.CIDRMask(length+newBits, most)}, false
			if previous != nil {
				subnet, wrapped = cidr.NextSubnet(previous, length+newBits)
			}
			if wrapped || !network.Contains(subnet.IP) {
				return cty.NilVal, errors.New("the prefix has no room for all the subnets")
			}
			subnets, previous = append(subnets, cty.StringVal(subnet.String())), subnet
		}
		return cty.ListVal(subnets), nil
	})
	spec.Params = []function.Parameter{{Name: "prefix", Type: cty.String}}
	spec.VarParam = &function.Parameter{Name: "newbits", Type: cty.Number}
	return function.New(spec)
}
