# What both directions begin with. $args[0] is the remote path.
$ErrorActionPreference = 'Stop'
$top = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($args[0])
$utf8 = [Text.Encoding]::UTF8
$sha = [Security.Cryptography.SHA256]::Create()
$seal = [byte[]](@(0) * 32)
function Seal($head, $body) {
    $sha.ComputeHash([byte[]]($seal + $head + $sha.ComputeHash($body))).CopyTo($seal, 0)
}
function NoFolder($path) {
    if ([IO.Directory]::Exists($path)) { throw [ArgumentException]"$path is a folder" }
}
