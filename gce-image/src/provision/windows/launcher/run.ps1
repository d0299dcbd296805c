# Saves the script, which is $bytes from $offset on, runs it and removes it.
$stdout = [Console]::OpenStandardOutput()

function Save-File($path, [byte[]]$content, $from, $isMarked) {
    try {
        $full = Get-FullPath $path
        $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($full))
        $file = [IO.File]::Create($full)
        try {
            if ($isMarked) { $file.Write([Text.Encoding]::UTF8.GetPreamble(), 0, 3) }
            $file.Write($content, $from, $content.Length - $from)
        } finally { $file.Dispose() }
    } catch { throw "cannot save ${path}: $($_.Exception.GetBaseException().Message)" }
}

function Write-Marker {
    $marker = [Text.Encoding]::UTF8.GetBytes($job.marker)
    $stdout.Write($marker, 0, $marker.Length)
    $stdout.Flush()
}

$code = 125
$hold = $null
try {
    if ($bytes.Length - $offset -ne $job.size) { throw 'the script arrived in part' }
    Save-File $job.script $bytes $offset $job.is_marked
    # cmd.exe reopens a batch file for each line, and GCESysprep empties the folder.
    if ($job.script -match '\.(bat|cmd)$') { $hold = [IO.File]::OpenRead((Get-FullPath $job.script)) }
    if ($job.variables_file) {
        Save-File $job.variables_file ([Text.Encoding]::UTF8.GetBytes($job.variables_text)) 0 $true
    }
    if ($job.task) {
        $code = Invoke-Task
    } else {
        $process = Start-Script $false
        Write-Marker
        $process.WaitForExit()
        $code = $process.ExitCode
    }
} catch {
    [Console]::Error.WriteLine("$_")
} finally {
    if ($hold) { $hold.Dispose() }
    $null = Remove-Traces
}
exit $code
