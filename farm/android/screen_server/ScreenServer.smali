# Serves uiautomator2's calls on the phone's loopback, to a caller that knows a secret.
#
# uiautomator2's own main class listens on every interface and asks for nothing, although its calls
# include a shell. This class takes its place, and uses u2.jar only as an unchanged library. So a
# u2.jar that does not fit gives an error, and can never give the open server.
#
# It prints "listening PORT SECRET" to the adb stream that started it, and ends with that stream.

.class public final Ldimensityfarm/ScreenServer;
.super Lfi/iki/elonen/NanoHTTPD;
.implements Lcom/googlecode/jsonrpc4j/ErrorResolver;

.field private final secret:Ljava/lang/String;
.field private final calls:Lcom/googlecode/jsonrpc4j/JsonRpcBasicServer;

.method public static main([Ljava/lang/String;)V
    .locals 1
    :begin
    invoke-static {}, Ldimensityfarm/ScreenServer;->serveUntilKilled()V
    :end
    .catchall {:begin .. :end} :failed
    goto :exit

    # Android would write an uncaught error to logcat, where the farm does not look for it.
    :failed
    move-exception v0
    invoke-virtual {v0}, Ljava/lang/Throwable;->printStackTrace()V

    :exit
    const/4 v0, 1
    invoke-static {v0}, Ljava/lang/System;->exit(I)V
    return-void
.end method

.method private static serveUntilKilled()V
    .locals 3
    # The HTTP library makes this folder if it is absent. We never ask it to write there.
    const-string v0, "java.io.tmpdir"
    const-string v1, "."
    invoke-static {v0, v1}, Ljava/lang/System;->setProperty(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/String;

    # A shell process has no main looper and no Context until these have run.
    const/4 v0, 1
    invoke-static {v0, v0}, Lcom/genymobile/scrcpy/Workarounds;->apply(ZZ)V
    invoke-static {}, Luiautomator/InstrumentShellWrapper;->getInstance()Luiautomator/InstrumentShellWrapper;
    move-result-object v0
    invoke-virtual {v0}, Luiautomator/InstrumentShellWrapper;->getContext()Landroid/content/Context;

    new-instance v0, Ldimensityfarm/ScreenServer;
    invoke-direct {v0}, Ldimensityfarm/ScreenServer;-><init>()V
    invoke-virtual {v0}, Lfi/iki/elonen/NanoHTTPD;->start()V
    invoke-direct {v0}, Ldimensityfarm/ScreenServer;->announce()V

    :wait
    const-wide/16 v1, 500
    invoke-static {v1, v2}, Ljava/lang/Thread;->sleep(J)V
    invoke-virtual {v0}, Lfi/iki/elonen/NanoHTTPD;->isAlive()Z
    move-result v1
    if-nez v1, :wait
    return-void
.end method

.method private constructor <init>()V
    .locals 4
    # Any free port: another app could take a fixed one first, and be sent the secret.
    const-string v0, "127.0.0.1"
    const/4 v1, 0
    invoke-direct {p0, v0, v1}, Lfi/iki/elonen/NanoHTTPD;-><init>(Ljava/lang/String;I)V

    # Made here, from SecureRandom, because adbd may log a command's arguments.
    invoke-static {}, Ljava/util/UUID;->randomUUID()Ljava/util/UUID;
    move-result-object v0
    invoke-virtual {v0}, Ljava/util/UUID;->toString()Ljava/lang/String;
    move-result-object v0
    iput-object v0, p0, Ldimensityfarm/ScreenServer;->secret:Ljava/lang/String;

    new-instance v1, Lcom/fasterxml/jackson/databind/ObjectMapper;
    invoke-direct {v1}, Lcom/fasterxml/jackson/databind/ObjectMapper;-><init>()V
    new-instance v2, Lcom/wetest/uia2/stub/AutomatorServiceImpl;
    invoke-direct {v2}, Lcom/wetest/uia2/stub/AutomatorServiceImpl;-><init>()V
    const-class v3, Lcom/wetest/uia2/stub/AutomatorService;
    new-instance v0, Lcom/googlecode/jsonrpc4j/JsonRpcBasicServer;
    invoke-direct {v0, v1, v2, v3}, Lcom/googlecode/jsonrpc4j/JsonRpcBasicServer;-><init>(Lcom/fasterxml/jackson/databind/ObjectMapper;Ljava/lang/Object;Ljava/lang/Class;)V
    invoke-virtual {v0, p0}, Lcom/googlecode/jsonrpc4j/JsonRpcBasicServer;->setErrorResolver(Lcom/googlecode/jsonrpc4j/ErrorResolver;)V
    # The caller gets each error. Nobody reads our output after the first line.
    const/4 v1, 0
    invoke-virtual {v0, v1}, Lcom/googlecode/jsonrpc4j/JsonRpcBasicServer;->setShouldLogInvocationErrors(Z)V
    iput-object v0, p0, Ldimensityfarm/ScreenServer;->calls:Lcom/googlecode/jsonrpc4j/JsonRpcBasicServer;
    return-void
.end method

.method private announce()V
    .locals 2
    new-instance v0, Ljava/lang/StringBuilder;
    const-string v1, "listening "
    invoke-direct {v0, v1}, Ljava/lang/StringBuilder;-><init>(Ljava/lang/String;)V
    invoke-virtual {p0}, Lfi/iki/elonen/NanoHTTPD;->getListeningPort()I
    move-result v1
    invoke-virtual {v0, v1}, Ljava/lang/StringBuilder;->append(I)Ljava/lang/StringBuilder;
    const-string v1, " "
    invoke-virtual {v0, v1}, Ljava/lang/StringBuilder;->append(Ljava/lang/String;)Ljava/lang/StringBuilder;
    iget-object v1, p0, Ldimensityfarm/ScreenServer;->secret:Ljava/lang/String;
    invoke-virtual {v0, v1}, Ljava/lang/StringBuilder;->append(Ljava/lang/String;)Ljava/lang/StringBuilder;
    sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(Ljava/lang/Object;)V
    invoke-virtual {v1}, Ljava/io/PrintStream;->flush()V
    return-void
.end method

# Every request comes here, whatever its path, before its body is read.
.method public serve(Lfi/iki/elonen/NanoHTTPD$IHTTPSession;)Lfi/iki/elonen/NanoHTTPD$Response;
    .locals 3
    const-string v0, "authorization"
    invoke-static {p1, v0}, Ldimensityfarm/ScreenServer;->header(Lfi/iki/elonen/NanoHTTPD$IHTTPSession;Ljava/lang/String;)Ljava/lang/String;
    move-result-object v0
    invoke-direct {p0, v0}, Ldimensityfarm/ScreenServer;->isAllowed(Ljava/lang/String;)Z
    move-result v0
    if-eqz v0, :refuse
    sget-object v0, Lfi/iki/elonen/NanoHTTPD$Response$Status;->OK:Lfi/iki/elonen/NanoHTTPD$Response$Status;
    invoke-direct {p0, p1}, Ldimensityfarm/ScreenServer;->answer(Lfi/iki/elonen/NanoHTTPD$IHTTPSession;)Ljava/lang/String;
    move-result-object v2
    goto :reply

    :refuse
    sget-object v0, Lfi/iki/elonen/NanoHTTPD$Response$Status;->FORBIDDEN:Lfi/iki/elonen/NanoHTTPD$Response$Status;
    const-string v2, ""

    :reply
    const-string v1, "application/json; charset=UTF-8"
    invoke-static {v0, v1, v2}, Lfi/iki/elonen/NanoHTTPD;->newFixedLengthResponse(Lfi/iki/elonen/NanoHTTPD$Response$IStatus;Ljava/lang/String;Ljava/lang/String;)Lfi/iki/elonen/NanoHTTPD$Response;
    move-result-object v0
    const/4 v1, 1
    invoke-virtual {v0, v1}, Lfi/iki/elonen/NanoHTTPD$Response;->closeConnection(Z)V
    return-object v0
.end method

# The comparison takes the same time wherever a guess is wrong.
.method private isAllowed(Ljava/lang/String;)Z
    .locals 2
    const-string v0, "Bearer "
    iget-object v1, p0, Ldimensityfarm/ScreenServer;->secret:Ljava/lang/String;
    invoke-virtual {v0, v1}, Ljava/lang/String;->concat(Ljava/lang/String;)Ljava/lang/String;
    move-result-object v0
    invoke-virtual {v0}, Ljava/lang/String;->getBytes()[B
    move-result-object v0
    invoke-virtual {p1}, Ljava/lang/String;->getBytes()[B
    move-result-object v1
    invoke-static {v0, v1}, Ljava/security/MessageDigest;->isEqual([B[B)Z
    move-result v0
    return v0
.end method

# The body stays in memory. The library's own reader would put typed text into a file.
.method private answer(Lfi/iki/elonen/NanoHTTPD$IHTTPSession;)Ljava/lang/String;
    .locals 3
    const-string v0, "content-length"
    invoke-static {p1, v0}, Ldimensityfarm/ScreenServer;->header(Lfi/iki/elonen/NanoHTTPD$IHTTPSession;Ljava/lang/String;)Ljava/lang/String;
    move-result-object v0
    invoke-static {v0}, Ljava/lang/Integer;->parseInt(Ljava/lang/String;)I
    move-result v0
    new-array v0, v0, [B
    invoke-interface {p1}, Lfi/iki/elonen/NanoHTTPD$IHTTPSession;->getInputStream()Ljava/io/InputStream;
    move-result-object v2
    new-instance v1, Ljava/io/DataInputStream;
    invoke-direct {v1, v2}, Ljava/io/DataInputStream;-><init>(Ljava/io/InputStream;)V
    invoke-virtual {v1, v0}, Ljava/io/DataInputStream;->readFully([B)V

    new-instance v1, Ljava/io/ByteArrayInputStream;
    invoke-direct {v1, v0}, Ljava/io/ByteArrayInputStream;-><init>([B)V
    new-instance v2, Ljava/io/ByteArrayOutputStream;
    invoke-direct {v2}, Ljava/io/ByteArrayOutputStream;-><init>()V
    iget-object v0, p0, Ldimensityfarm/ScreenServer;->calls:Lcom/googlecode/jsonrpc4j/JsonRpcBasicServer;
    invoke-virtual {v0, v1, v2}, Lcom/googlecode/jsonrpc4j/JsonRpcBasicServer;->handleRequest(Ljava/io/InputStream;Ljava/io/OutputStream;)I
    const-string v0, "UTF-8"
    invoke-virtual {v2, v0}, Ljava/io/ByteArrayOutputStream;->toString(Ljava/lang/String;)Ljava/lang/String;
    move-result-object v0
    return-object v0
.end method

# "null" for a header that was not sent.
.method private static header(Lfi/iki/elonen/NanoHTTPD$IHTTPSession;Ljava/lang/String;)Ljava/lang/String;
    .locals 1
    invoke-interface {p0}, Lfi/iki/elonen/NanoHTTPD$IHTTPSession;->getHeaders()Ljava/util/Map;
    move-result-object v0
    invoke-interface {v0, p1}, Ljava/util/Map;->get(Ljava/lang/Object;)Ljava/lang/Object;
    move-result-object v0
    invoke-static {v0}, Ljava/lang/String;->valueOf(Ljava/lang/Object;)Ljava/lang/String;
    move-result-object v0
    return-object v0
.end method

# A call that throws answers with the exception's class, and with its stack and causes as data.
.method public resolveError(Ljava/lang/Throwable;Ljava/lang/reflect/Method;Ljava/util/List;)Lcom/googlecode/jsonrpc4j/ErrorResolver$JsonError;
    .locals 4
    new-instance v3, Ljava/io/StringWriter;
    invoke-direct {v3}, Ljava/io/StringWriter;-><init>()V
    new-instance v0, Ljava/io/PrintWriter;
    invoke-direct {v0, v3}, Ljava/io/PrintWriter;-><init>(Ljava/io/Writer;)V
    invoke-virtual {p1, v0}, Ljava/lang/Throwable;->printStackTrace(Ljava/io/PrintWriter;)V
    invoke-virtual {v3}, Ljava/io/StringWriter;->toString()Ljava/lang/String;
    move-result-object v3
    invoke-virtual {p1}, Ljava/lang/Object;->getClass()Ljava/lang/Class;
    move-result-object v2
    invoke-virtual {v2}, Ljava/lang/Class;->getName()Ljava/lang/String;
    move-result-object v2
    const/16 v1, -32001
    new-instance v0, Lcom/googlecode/jsonrpc4j/ErrorResolver$JsonError;
    invoke-direct {v0, v1, v2, v3}, Lcom/googlecode/jsonrpc4j/ErrorResolver$JsonError;-><init>(ILjava/lang/String;Ljava/lang/Object;)V
    return-object v0
.end method
