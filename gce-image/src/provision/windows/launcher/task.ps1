# Runs the script inside a scheduled task, which has no streams: files stand in for them.
$out, $err, $exit = 'out', 'err', 'exit' | ForEach-Object {
    New-Object IO.FileStream "$stem.$_", ([IO.FileMode]::Open), ([IO.FileAccess]::Write), ([IO.FileShare]'ReadWrite, Delete'), 1
}

function Write-Text($file, $text) {
    $content = [Text.Encoding]::UTF8.GetBytes($text)
    $file.Write($content, 0, $content.Length)
    $file.Flush()
}

try {
    # It holds the variables.
    [IO.File]::Delete("$stem.job")
    try { [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false } catch {}
    $process = Start-Script $true
    $process.StandardInput.Close()
    $copies = $process.StandardOutput.BaseStream.CopyToAsync($out), $process.StandardError.BaseStream.CopyToAsync($err)
    $process.WaitForExit()
    # A program that the script leaves running keeps the pipes open.
    $null = [Threading.Tasks.Task]::WaitAll([Threading.Tasks.Task[]]$copies, 5000)
    Write-Text $exit "$($process.ExitCode)"
} catch {
    Write-Text $err "$_`n"
    exit 1
}
exit 0
